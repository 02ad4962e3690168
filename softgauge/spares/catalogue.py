"""What a store knows of each part besides its demand."""

from softgauge.schemas.columns import Column

# What `order` looks for in a file, whether or not the recipe declares it.
ORDERING = {
    "lead_time": Column(role="lead_time", optional=True, aliases=["lead time months", "提前期"]),
    "stock": Column(role="stock", optional=True, aliases=["on hand", "stock on hand", "库存", "库存量"]),
}

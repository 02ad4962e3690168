"""An order within a budget, against one service level that is lowered to the same cost."""

import numpy as np

from benchmarks.measure import Setting, markdown
from softgauge import read_table
from softgauge.decisions.stock import StockPlanner

MONTHS = 12
SHARES = {"a quarter": 0.25, "half": 0.5}


def run(setting: Setting) -> str:
    ledger = read_table(setting.data / "spares" / "raf.xls")
    data, out = setting.scratch / "raf.csv", setting.scratch / "order.csv"
    ledger.iloc[:, :-MONTHS].to_csv(data, index=False)
    past, needed = ledger.iloc[:, 4:-MONTHS].to_numpy(float), ledger.iloc[:, -MONTHS:].sum(axis=1).to_numpy()
    price = ledger.iloc[:, 3].to_numpy()
    setting.run("train", "spares-demand", data)

    def ordered(*options: object) -> np.ndarray:
        setting.run("order", "spares-demand", data, "--lead-time", MONTHS, *options, "-o", out)
        return read_table(out)["order"].to_numpy()

    def short(units: np.ndarray) -> int:
        return int((needed - units).clip(0).sum())

    full, rows = ordered(), []
    for name, share in SHARES.items():
        budget = share * (full @ price)
        units, (level, lowered) = ordered("--budget", budget), _lowered(past, price, budget)
        rows.append(
            {
                "budget": name,
                "spent": units @ price,
                "units short": f"{short(units):,}",
                "one level": f"{level:.1%}",
                "its cost": lowered @ price,
                "its units short": f"{short(lowered):,}",
                "fewer short": f"{1 - short(units) / short(lowered):.0%}",
            }
        )
    return f"""## An order within a budget

`raf.xls`, with the last 12 months held out, a 12-month lead time and no stock to begin with. The full order at 95 %
costs £{full @ price:,.0f} and leaves {short(full):,} of {needed.sum():,.0f} units short; \
{np.mean(needed <= full):.1%} of the parts are covered, with a quantile
loss of {np.maximum(0.95 * (needed - full), 0.05 * (full - needed)).mean():.2f}. `order --budget` gets a share of \
that cost. Against it stands the same stock model with one service level
for all parts, lowered until it costs just over the budget. The design was chosen on the two years before. Every unit
counts the same here, so the budget favours cheap parts; a criticality column changes that.

{markdown(rows)}"""


def _lowered(past: np.ndarray, price: np.ndarray, budget: float) -> tuple[float, np.ndarray]:
    def levels(level: float) -> np.ndarray:
        return StockPlanner(past, np.full(len(past), MONTHS), level).levels()

    low, high = 0.3, 0.95
    for _ in range(7):
        middle = (low + high) / 2
        low, high = (low, middle) if levels(middle) @ price >= budget else (middle, high)
    return high, levels(high)

"""What a jobs file can say about an OPC UA server."""

from softgauge.schemas.columns import Section


class OpcLink(Section):
    opcua: str
    nodes: dict[str, str] = {}
    heartbeat: str | None = None

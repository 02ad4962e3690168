"""What a jobs file can say about an OPC UA server."""

from pathlib import Path
from typing import Literal, Self

from pydantic import PositiveFloat, SecretStr, model_validator

from softgauge.schemas.columns import Section


class OpcLink(Section):
    """`settle` is the longest wait for the rest of a moment's tags. It is in seconds, like `timeout`."""

    opcua: str
    nodes: dict[str, str] = {}
    prefix: str | None = None
    heartbeat: str | None = None
    security: Literal["encrypt", "sign", "none"] = "encrypt"
    certificate: Path | None = None
    private_key: Path | None = None
    server_certificate: Path | None = None
    user: str | None = None
    password: SecretStr | None = None
    timeout: PositiveFloat = 20
    settle: PositiveFloat = 2

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not (self.nodes or self.prefix or self.heartbeat):
            raise ValueError("Give 'nodes' or a 'prefix'.")
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("Give both 'certificate' and 'private_key', or neither.")
        if self.password and not self.user:
            raise ValueError("A 'password' needs a 'user'.")
        if self.security == "none" and (self.certificate or self.server_certificate):
            raise ValueError('With security = "none" no certificate is used or checked. Leave out one or the other.')
        return self

    def located(self, folder: Path) -> Self:
        """This link with its paths counted from a folder."""
        paths = {key: folder / path.expanduser() for key, path in self if isinstance(path, Path)}
        return self.model_copy(update=paths)

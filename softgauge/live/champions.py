"""Following a model's champion."""

from typing import NamedTuple

from softgauge.model.model import Model
from softgauge.tracking.registry import find_version, load_model


class Reign(NamedTuple):
    """`identity` differs even between two models that have had the same name and version."""

    version: int
    identity: str
    model: Model


class Champion:
    """A new version is loaded on the side and then swapped in whole, so that nothing waits for it or fails."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.reign: Reign | None = None

    def refresh(self) -> Reign:
        found = find_version(self.name)
        version, identity = int(found.version), f"{self.name} {found.version} {found.creation_timestamp}"
        if not self.reign or self.reign.identity != identity:
            self.reign = Reign(version, identity, load_model(self.name, version))
        return self.reign

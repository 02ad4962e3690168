"""Following a model's champion."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from softgauge.dynamics.state import Snapshot
from softgauge.dynamics.tracker import Tracker
from softgauge.model.model import Model
from softgauge.model.replayer import Replayer
from softgauge.tracking.registry import find_version, load_model


class Reign(NamedTuple):
    """`identity` differs even between two models that have had the same name and version."""

    version: int
    identity: str
    model: Model


class Champion:
    """A new version is loaded on the side and then swapped in whole, so that nothing waits for it or fails."""

    def __init__(self, name: str, is_lean: bool = False) -> None:
        self.name, self._is_lean = name, is_lean
        self.reign: Reign | None = None

    def refresh(self) -> Reign:
        found = find_version(self.name)
        version, identity = int(found.version), f"{self.name} {found.version} {found.creation_timestamp}"
        if not self.reign or self.reign.identity != identity:
            load = partial(load_model, self.name, version)
            self.reign = Reign(version, identity, _lean(load) if self._is_lean else load())
        return self.reign


def _lean(load: Callable[[], Model]) -> Model:
    """Without what its trackers learned in training. A live job needs that once, and then has its own state."""
    model = load()
    if not isinstance(model.predictor, Replayer):
        return model
    followers = [
        replace(own, learned=_Fetched(own.learned, load, at)) if isinstance(own, Tracker) else own
        for at, own in enumerate(model.predictor.followers)
    ]
    return replace(model, predictor=replace(model.predictor, followers=followers))


class _Fetched(dict):
    """It has one tracker's lines, and fetches a line's snapshot whenever it is asked for."""

    def __init__(self, lines: Iterable[str], load: Callable[[], Any], target: int) -> None:
        super().__init__(dict.fromkeys(lines))
        self._load, self._target = load, target

    def __getitem__(self, line: str) -> Snapshot:
        return self._load().predictor.followers[self._target].learned[line]

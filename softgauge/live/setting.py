"""A model in its plant: its clock, the columns that it reads, and those that it writes."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

import numpy as np
import pandas as pd
from tzlocal import get_localzone_name

from softgauge.data.logs import as_keys
from softgauge.links.contract import Wanted
from softgauge.model.model import Model
from softgauge.model.replayer import Replayer
from softgauge.schemas.columns import Column, zone_named
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe

MINUTE = 60_000_000
DAY = 1440 * MINUTE
AHEAD = 5 * MINUTE  # by which a plant's clock may run fast
_EPOCH, _YEAR_2000 = datetime(1970, 1, 1, tzinfo=UTC), 946_684_800_000_000
_WATCHED_ROWS = 2_000
_LAGGED_ROWS = 50_000


def plants_zone(stated: str | None, recipe: Recipe) -> str:
    return stated or recipe.file.timezone or get_localzone_name() or "UTC"


def moment(utc: int) -> datetime:
    return _EPOCH + timedelta(microseconds=utc)


def wanted_from(recipe: Recipe, zone: str, line: str | None, every: float, needed: list[str]) -> tuple[Wanted, Wanted]:
    """Of the source of readings, and of that of results."""
    time = recipe.named("time") or "time"
    placing = {time: recipe.columns.get(time, Column(role="time"))}
    own_line = (recipe.timeline, line) if recipe.timeline and line else None
    readings = placing | {name: recipe.columns[name] for name in recipe.inputs}
    results = placing | {name: recipe.columns[name] for name in recipe.times} | recipe.targets
    return (
        Wanted(readings, time, [time, *needed], zone, every, own_line),
        Wanted(results, time, [time], zone, every, own_line, are_results=True),
    )


@dataclass(frozen=True)
class Setting:
    """`identity` tells this model from any other that has had its name and version. Times are a store's."""

    version: int
    identity: str
    model: Model
    zone: str
    line: str | None = None
    every: float = 60

    def __post_init__(self) -> None:
        recipe = self.model.recipe
        if recipe.demand or recipe.position or recipe.columns.get(self.time, Column(role="time")).type != "date":
            raise InputError(f"'{recipe.name}' cannot run live: that takes a model of a plant whose time is a date.")
        if recipe.lags and not recipe.named("time"):
            raise InputError(f"'{recipe.name}' has lags but no time. To run it live, train it on a table with times.")
        if recipe.lags and recipe.timeline and not self.line:
            raise InputError(f"'{recipe.name}' follows each '{recipe.timeline}' apart. Name one as `line`.")
        if self.line and not recipe.timeline:
            raise InputError(f"'{recipe.name}' has no group, so it takes no `line`.")

    @cached_property
    def time(self) -> str:
        return self.model.recipe.named("time") or "time"

    @cached_property
    def wanted(self) -> tuple[Wanted, Wanted]:
        return wanted_from(self.model.recipe, self.zone, self.line, self.every, self.inputs)

    @cached_property
    def inputs(self) -> list[str]:
        return [name for name in self.model.recipe.inputs if name in self.model.intake.columns]

    @cached_property
    def labels(self) -> dict[str, str]:
        return {self.model.recipe.timeline: self.line} if self.model.recipe.timeline and self.line else {}

    @cached_property
    def columns(self) -> dict[str, type]:
        """Those of an estimate."""
        figures = {name: str if name.endswith("_trend") else float for name in self.model.outputs}
        marks = {"in_domain": bool, "note": str, "status": str, "version": int, "utc": datetime}
        return {self.time: datetime} | dict.fromkeys(self.labels, str) | figures | marks

    @property
    def line_key(self) -> str:
        return as_keys(pd.Series([self.line]))[0] if self.labels else ""

    @cached_property
    def tz(self) -> tzinfo:
        return zone_named(self.zone)

    @cached_property
    def offset(self) -> int:
        """Of the model's clock from UTC. It is the one that its training ended on, and never jumps."""
        if (stored := self.model.memory.offset) is not None:
            return round(stored * MINUTE)
        wall = moment(_YEAR_2000 + round((self._last_time or 0) * MINUTE)).replace(tzinfo=self.tz)
        return (wall.utcoffset() or timedelta()) // timedelta(microseconds=1)

    @cached_property
    def training_end(self) -> int | None:
        return None if self._last_time is None else _YEAR_2000 + round(self._last_time * MINUTE) - self.offset

    @cached_property
    def interval(self) -> int:
        """Between two rows, as a rule."""
        habits = self.model.memory.habits
        return round(max(habits.interval * MINUTE if habits else 0, self.every * 1e6))

    @property
    def stale_after(self) -> float:
        """The seconds that an estimate stands for the present, unless a job says otherwise."""
        return 3e-6 * self.interval + 30 if self.interval else 600

    def warm_from(self, first: int) -> int:
        """From when it needs readings and results, to give `predict`'s estimates from `first` on."""
        predictor, first = self.model.predictor, min(first, self.training_end or first)
        if isinstance(predictor, Replayer):
            learned = _YEAR_2000 + round(min(own.learned_until for own in predictor.followers) * MINUTE) - self.offset
            first = min(first, learned) - round(max(own.warm_up for own in predictor.followers) * MINUTE)
        elif self.model.recipe.lags:
            first -= min(30 * DAY, _LAGGED_ROWS * self.interval)
        return first - _WATCHED_ROWS * self.interval

    def on_clock(self, utc: np.ndarray) -> np.ndarray:
        return (utc + self.offset).astype("datetime64[us]")

    def wall(self, utc: int) -> datetime:
        return moment(utc).astimezone(self.tz).replace(tzinfo=None, fold=0)

    @property
    def _last_time(self) -> float | None:
        predictor, stored = self.model.predictor, self.model.memory.last_time
        return predictor.learned_until if stored is None and isinstance(predictor, Replayer) else stored

"""The one path from raw rows to predictions, for files, Python, MLflow and HTTP alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from softgauge.features.dataset import UNSEEN, Features, Inputs
from softgauge.features.lags import lag_name
from softgauge.model.domain import Domain
from softgauge.model.habits import Fault, Habits
from softgauge.model.intake import Intake, Notes, Rows, cells_of
from softgauge.model.intervals import ErrorSpread
from softgauge.model.predictor import Predictor
from softgauge.model.seen import SeenRows
from softgauge.model.sensors import Sensors
from softgauge.model.worth import Worth
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import convert

_PLAIN = FileOptions()
_TREND_IN_ERRORS = 0.5
_STATUSES = np.array(["good", "uncertain", "bad"], dtype=object)
_UNCERTAIN_WIDENING, _BAD_WIDENING = 1.5, 3


@dataclass(frozen=True)
class Memory:
    """What the model keeps about its training: which rows it saw, and how well it did on others.

    `reference` is some rows of X, and `target_ends` the least and greatest that a result can plausibly be.
    """

    winner: str
    headers: dict[str, str]
    seen: SeenRows
    groups: list[str]
    rmse: np.ndarray
    sites: np.ndarray
    is_simulated: bool
    habits: Habits | None = None
    reference: np.ndarray | None = None
    target_ends: np.ndarray | None = None


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    features: Features
    predictor: Predictor
    spreads: list[ErrorSpread]
    domain: Domain
    memory: Memory

    def __repr__(self) -> str:
        return f"<Model '{self.recipe.name}': '{self.memory.winner}' predicts {', '.join(self.recipe.targets)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name in self.__dataclass_fields__}

    @cached_property
    def intake(self) -> Intake:
        return Intake(self.recipe, self.features, self.memory.target_ends)

    @property
    def outputs(self) -> list[str]:
        """The names of the figures in an answer."""
        nothing = self.features.encode({}, {}, self.recipe, 0)
        return list(self._figures(nothing.offset, nothing)[0])

    def predict(self, rows: Rows) -> pd.DataFrame:
        """One row out for each row in: its ids, `<target>_pred`, `_lo` and `_hi`, `in_domain`, `note` and `status`.

        `rows` is a frame, a list of dicts or one dict. A row that cannot be scored has blanks and a note.
        """
        answer = self.answer(self.intake.select(cells_of(rows)))
        return pd.DataFrame(answer, index=rows.index if isinstance(rows, pd.DataFrame) else None, copy=False)

    def is_new(self, rows: pd.DataFrame) -> np.ndarray:
        """Which rows it did not learn from. Where whole groups were held out, a known group is not new either."""
        is_new, group = ~self.memory.seen.contains(rows), self.recipe.named("group")
        if self.recipe.split.kind == "group" and group in rows:
            is_new &= ~rows[group].isin(self.memory.groups).to_numpy()
        return is_new

    def sensor_faults(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each tag's `Fault` in each row."""
        values = convert(self.intake.select(cells_of(rows)), self.intake.columns, _PLAIN).values
        sensors = Sensors.of(values, len(rows), self.memory.habits, self.recipe, _PLAIN)
        return pd.DataFrame(sensors.faults, rows.index, sensors.names)

    def answer(self, cells: Mapping[str, Any], layout: FileOptions = _PLAIN) -> dict[str, np.ndarray]:
        """`predict` by columns, for cells that are already under the recipe's names."""
        count = len(next(iter(cells.values())))
        converted, notes = convert(cells, self.intake.columns, layout), Notes(count)
        sensors = Sensors.of(converted.values, count, self.memory.habits, self.recipe, layout)
        values = sensors.without_faults(converted.values, self.recipe, notes)
        derived, has_history = self.intake.history(values, layout, notes)
        inputs = self.features.encode(values, derived, self.recipe, count)
        is_scorable = self.intake.screen(converted.unread, inputs, ~sensors.is_stopped, notes) & has_history[:, None]
        rows = np.flatnonzero(is_scorable.any(axis=1))
        predicted, in_domain = np.full(is_scorable.shape, np.nan), np.zeros(count, dtype=bool)
        if len(rows):
            predicted[rows] = self.predictor.predict(inputs[rows])
            in_domain[rows] = self._check_domain(inputs.X[rows], rows, values, notes)
        predicted[~is_scorable] = np.nan
        in_domain &= ~(sensors.faults == Fault.OUT_OF_RANGE).any(axis=1)
        figures, widening = self._figures(predicted, inputs)
        is_bad = ~is_scorable.any(axis=1) | sensors.is_elsewhere | (widening > _BAD_WIDENING)
        is_doubtful = ~(in_domain & is_scorable.all(axis=1)) | sensors.faults.any(axis=1) | notes.doubts
        status = _STATUSES[np.maximum(2 * is_bad, is_doubtful | (widening > _UNCERTAIN_WIDENING))]
        labels = {name: converted.values[name] for name in self.recipe.labels if name in cells}
        return labels | figures | {"in_domain": in_domain, "note": notes.texts, "status": status}

    @cached_property
    def _worth(self) -> Worth | None:
        return None if self.memory.reference is None else Worth(self.predictor, self.memory.reference)

    def _figures(self, predicted: np.ndarray, inputs: Inputs) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The figures by name, and for each row by how many times gaps have widened an interval."""
        low, high = self.predictor.interval(predicted, inputs, self.spreads)
        widening = np.ones(predicted.shape)
        if (gaps := np.isnan(inputs.X)).any() and self._worth:
            added = ndtri((1 + self.recipe.coverage) / 2) * self._worth.of(inputs, gaps)
            widths, apply = high - low, self.predictor.limits.apply
            low, high = predicted - np.hypot(predicted - low, added), predicted + np.hypot(high - predicted, added)
            widening, low, high = (high - low + 1e-12) / (widths + 1e-12), apply(low), apply(high)
        figures: dict[str, np.ndarray] = {}
        for at, (name, target) in enumerate(self.recipe.targets.items()):
            figures |= {f"{name}_pred": predicted[:, at], f"{name}_lo": low[:, at], f"{name}_hi": high[:, at]}
            if chance := target.chance:
                limit = chance.threshold
                threshold = inputs.X[:, self.features.names.index(limit)] if isinstance(limit, str) else limit
                wider = widening[:, at] * inputs.scatter[:, 0]
                nearer = predicted[:, at] + (threshold - predicted[:, at]) / wider  # as for wider errors
                learned = (inputs.learned(y[:, None])[:, at] for y in (nearer, predicted[:, at]))
                below = self.spreads[at].chance_below(*learned)
                figures[f"{name}_chance_{chance.name}"] = below if chance.above is None else 1 - below
            if target.trend:
                figures[f"{name}_trend"] = self._trend(name, predicted[:, at], inputs.X)
        return figures, np.fmax.reduce(widening, axis=1)

    def _trend(self, name: str, predicted: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The latest measurement and the estimate, against the measurements before them."""
        assert self.recipe.lags
        falling, rising = self.recipe.targets[name].trend or ("", "")
        lags = X[:, [self.features.derived_column(lag_name(name, k + 1)) for k in range(self.recipe.lags.targets)]]
        change = (predicted + lags[:, 0]) / 2 - lags[:, 1 if lags.shape[1] > 1 else 0 :].mean(axis=1)
        margin = _TREND_IN_ERRORS * self.memory.rmse[list(self.recipe.targets).index(name)]
        return np.select([change > margin, change < -margin, np.isfinite(change)], [rising, falling, "steady"], "")

    def _check_domain(self, X: np.ndarray, rows: np.ndarray, values: Mapping[str, Any], notes: Notes) -> np.ndarray:
        names, is_inside = self.features.names, np.ones(len(X), dtype=bool)
        outside, blamed = self.domain.check(X)
        is_inside[outside] = False
        notes.add(rows[outside], (f"outside the domain: {names[at]} is unusual" for at in blamed))
        for name in self.features.categories:
            unseen = np.flatnonzero(X[:, names.index(name)] == UNSEEN)
            is_inside[unseen] = False
            texts = (f"outside the domain: {name} '{values[name][row]}' was never seen" for row in rows[unseen])
            notes.add(rows[unseen], texts)
        return is_inside

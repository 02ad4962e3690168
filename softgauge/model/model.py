"""The one path from raw rows to predictions, for files, Python, MLflow and HTTP alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from softgauge.data.clock import minutes
from softgauge.features.dataset import UNSEEN, Features, Inputs
from softgauge.features.lags import lag_name
from softgauge.model.advising import advised
from softgauge.model.aims import Moves, Request
from softgauge.model.domain import Domain
from softgauge.model.estimates import BAD_WIDENING, UNCERTAIN_WIDENING, Estimates, from_predictor, from_replay
from softgauge.model.explaining import explained
from softgauge.model.habits import Fault, Habits
from softgauge.model.insight import Insight
from softgauge.model.intake import Intake, Notes, Rows, cells_of
from softgauge.model.intervals import ErrorSpread
from softgauge.model.past import Past, TablesPast
from softgauge.model.predictor import Predictor
from softgauge.model.replayer import Replayer
from softgauge.model.seen import SeenRows
from softgauge.model.worth import Worth
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import Unread, convert
from softgauge.tables.zones import Clock

_PLAIN = FileOptions()
_TREND_IN_ERRORS = 0.5
_UNSURE = 1.3  # times the spread at recent samples
_PATIENCE = 240  # minutes
_DOMAIN_ROWS = 20_000  # at a time
_STATUSES = np.array(["good", "uncertain", "bad"], dtype=object)

# What is done with a table's rows: `Model.judge`, or that with an explanation or with advice.
Work = Callable[[Mapping[str, Any], list[Unread], TablesPast], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Memory:
    """What the model keeps about its training: which rows it saw, and how well it did on others.

    `reference` is some rows of X, and `target_ends` the least and greatest that a result can plausibly be.
    `last_time` is that of the last row, and `offset` that of its clock from UTC. Both are in minutes.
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
    last_time: float | None = None
    offset: float | None = None
    insights: dict[str, Insight] | None = None


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    features: Features
    predictor: Predictor | Replayer
    spreads: list[ErrorSpread]
    domain: Domain
    memory: Memory

    def __repr__(self) -> str:
        return f"<Model '{self.recipe.name}': '{self.memory.winner}' predicts {', '.join(self.recipe.targets)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name in self.__dataclass_fields__}

    @cached_property
    def intake(self) -> Intake:
        return Intake(self.recipe, self.features, self.memory.target_ends, self.is_replayed)

    @property
    def is_replayed(self) -> bool:
        """Whether it follows the plant through time, from the whole log and from each result as it comes back."""
        return isinstance(self.predictor, Replayer)

    @property
    def outputs(self) -> list[str]:
        """The names of the figures in an answer."""
        nothing = self.features.encode({}, {}, self.recipe, 0)
        return list(self._figures(Estimates(*[nothing.offset] * 5), nothing))

    @property
    def patience(self) -> float:
        """The minutes after sampling by which a result is back, as a rule."""
        if isinstance(self.predictor, Replayer):
            return max(own.patience for own in self.predictor.followers)
        return _PATIENCE + (self.recipe.result_delay or 0)

    def predict(self, rows: Rows) -> pd.DataFrame:
        """One row out for each row in: its ids, `<target>_pred`, `_lo` and `_hi`, `in_domain`, `note` and `status`.

        `rows` is a frame, a list of dicts or one dict. A row that cannot be scored has blanks and a note.
        """
        return self._framed(rows, self.judge)

    def explain(self, rows: Rows) -> pd.DataFrame:
        """`predict`, with `<target>_from_…` columns that add up to it, and a sentence in `<target>_why`."""
        return self._framed(rows, partial(explained, self))

    def advise(self, rows: Rows, aim: Mapping[str, float], move: Moves = ()) -> pd.DataFrame:
        """The least moves of the inputs in `move` that reach the aims, for each row, or for the latest of a history.

        `move` may map an input to its lowest and highest value.
        """
        advice = self._framed(rows, partial(advised, self, Request(self, aim, move)))
        return advice[advice["advice"].notna()].infer_objects()

    @property
    def insights(self) -> dict[str, Insight]:
        if self.memory.insights is None:
            raise InputError(f"'{self.recipe.name}' was trained before models kept their drivers. Train it again.")
        return self.memory.insights

    @property
    def drivers(self) -> dict[str, list[dict[str, Any]]]:
        """By target, the strongest first."""
        return {name: [driver.as_data() for driver in own.drivers] for name, own in self.insights.items()}

    def predict_read(
        self,
        rows: pd.DataFrame,
        is_sample: np.ndarray | None = None,
        clock: Clock | None = None,
        work: Work | None = None,
    ) -> pd.DataFrame:
        """`predict` for rows that softgauge has read itself, whose times already stand on a clock that never jumps."""
        converted = convert(self.intake.select(cells_of(rows)), self.intake.columns, _PLAIN)
        past = TablesPast(self, _PLAIN, is_sample, clock.offset if clock else None)
        return pd.DataFrame((work or self.judge)(converted.values, converted.unread, past), rows.index, copy=False)

    def _framed(self, rows: Rows, work: Work) -> pd.DataFrame:
        answer = self.answer(self.intake.select(cells_of(rows)), self.plants_clock, work)
        return pd.DataFrame(answer, index=rows.index if isinstance(rows, pd.DataFrame) else None, copy=False)

    @cached_property
    def plants_clock(self) -> FileOptions:
        return FileOptions(timezone=self.recipe.file.timezone)

    def is_new(self, rows: pd.DataFrame) -> np.ndarray:
        """Which rows it did not learn from. Where whole groups were held out, a known group is not new either."""
        times = rows.get(self.recipe.named("time") or "")
        if isinstance(self.predictor, Replayer) and times is not None and times.dtype.kind == "M":
            return minutes(times) > self.predictor.learned_until
        is_new, group = ~self.memory.seen.contains(rows), self.recipe.named("group")
        if self.recipe.split.kind == "group" and group in rows:
            is_new &= ~rows[group].isin(self.memory.groups).to_numpy()
        return is_new

    def sensor_faults(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each tag's `Fault` in each row."""
        values = convert(self.intake.select(cells_of(rows)), self.intake.columns, _PLAIN).values
        sensors = TablesPast(self, _PLAIN).sensors(values, len(rows))[0]
        return pd.DataFrame(sensors.faults, rows.index, sensors.names)

    def answer(
        self, cells: Mapping[str, Any], layout: FileOptions = _PLAIN, work: Work | None = None
    ) -> dict[str, np.ndarray]:
        """`predict` by columns, for cells that are already under the recipe's names."""
        converted = convert(cells, self.intake.columns, layout)
        return (work or self.judge)(converted.values, converted.unread, TablesPast(self, layout))

    def judge(self, given: Mapping[str, Any], unread: list[Unread], past: Past) -> dict[str, np.ndarray]:
        """The step that a table and a live job share."""
        recipe, count = self.recipe, len(next(iter(given.values())))
        notes, (sensors, values) = Notes(count, self.is_replayed), past.sensors(given, count)
        values = sensors.without_faults(values, recipe, notes)
        derived, has_history = past.history(values, sensors, notes)
        inputs = self.features.encode(values, derived, recipe, count)
        is_scorable = self.intake.screen(unread, inputs, ~sensors.is_stopped, notes) & has_history[:, None]
        if isinstance(self.predictor, Replayer):
            self.predictor.explain(replay := past.replay(self.predictor, inputs), recipe, notes)
            estimates = from_replay(replay, inputs, self.spreads)
            is_scorable &= np.isfinite(estimates.predicted)
        else:
            estimates = from_predictor(self.predictor, inputs, is_scorable, self.spreads, self._worth, recipe.coverage)
        is_scored, widening = np.any(is_scorable, axis=1), np.fmax.reduce(estimates.widening, axis=1)
        # A tracker goes on learning, so a row unlike those of its training is outside only while it is unsure there.
        is_suspect = is_scored & (widening > _UNSURE) if self.is_replayed else is_scored
        in_domain = is_scored & ~self._is_outside(inputs.X, is_scored, is_suspect, values, notes)
        in_domain &= ~(sensors.faults == Fault.OUT_OF_RANGE).any(axis=1)
        if (is_wide := widening > UNCERTAIN_WIDENING).any():
            notes.add_to(is_wide & (notes.texts == ""), "the interval is much wider than usual")
        is_bad = ~is_scored | sensors.is_elsewhere | (widening > BAD_WIDENING)
        is_doubtful = ~(in_domain & is_scorable.all(axis=1)) | sensors.faults.any(axis=1) | notes.doubts | is_wide
        labels = {n: given[n] for n in recipe.labels if n in given and recipe.columns[n].role != "reported"}
        marks = {"in_domain": in_domain, "note": notes.texts, "status": _STATUSES[np.maximum(2 * is_bad, is_doubtful)]}
        return labels | self._figures(estimates, inputs) | marks

    def figures_at(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """Of a model without history, for rows that are already encoded."""
        assert isinstance(self.predictor, Predictor)
        inputs, coverage = self.features.inputs(X, self.recipe), self.recipe.coverage
        is_scorable = np.ones(inputs.offset.shape, dtype=bool)
        return self._figures(
            from_predictor(self.predictor, inputs, is_scorable, self.spreads, self._worth, coverage), inputs
        )

    def chances(self, target: str, predicted: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The target's chance in one encoded row, if these were its predictions."""
        inputs = self.features.inputs(np.tile(x, (len(predicted), 1)), self.recipe)
        return self._chance(list(self.recipe.targets).index(target), predicted, 1, inputs)

    @cached_property
    def usual_row(self) -> np.ndarray:
        """Encoded: each number's median in training, and the commonest category."""
        names, reference = self.features.names, self.memory.reference
        usual = np.where(np.isin(names, list(self.features.categories)), 0, np.nan)
        if reference is not None:
            table = pd.DataFrame(reference)
            usual = np.where(usual == 0, table.mode().iloc[0], table.median())
        usual[self.domain.columns] = self.domain.standardiser.median
        return usual

    @cached_property
    def _worth(self) -> Worth | None:
        predictor, reference = self.predictor, self.memory.reference
        return Worth(predictor, reference) if isinstance(predictor, Predictor) and reference is not None else None

    def _figures(self, estimates: Estimates, inputs: Inputs) -> dict[str, np.ndarray]:
        predicted, low, high, _, scatter = estimates
        figures: dict[str, np.ndarray] = {}
        for at, (name, target) in enumerate(self.recipe.targets.items()):
            figures |= {f"{name}_pred": predicted[:, at], f"{name}_lo": low[:, at], f"{name}_hi": high[:, at]}
            if chance := target.chance:
                figures[f"{name}_chance_{chance.name}"] = self._chance(at, predicted[:, at], scatter[:, at], inputs)
            if target.trend:
                figures[f"{name}_trend"] = self._trend(name, predicted[:, at], inputs.X)
        return figures

    def _chance(self, at: int, predicted: np.ndarray, scatter: np.ndarray | float, inputs: Inputs) -> np.ndarray:
        chance = list(self.recipe.targets.values())[at].chance
        assert chance
        limit = chance.threshold
        threshold = inputs.X[:, self.features.names.index(limit)] if isinstance(limit, str) else limit
        nearer = predicted + (threshold - predicted) / scatter  # as for wider errors
        below = self.spreads[at].chance_below(*(inputs.learned(y[:, None])[:, at] for y in (nearer, predicted)))
        return below if chance.above is None else 1 - below

    def _trend(self, name: str, predicted: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The latest measurement and the estimate, against the measurements before them."""
        assert self.recipe.lags
        falling, rising = self.recipe.targets[name].trend or ("", "")
        lags = X[:, [self.features.derived_column(lag_name(name, k + 1)) for k in range(self.recipe.lags.targets)]]
        change = (predicted + lags[:, 0]) / 2 - lags[:, 1 if lags.shape[1] > 1 else 0 :].mean(axis=1)
        margin = _TREND_IN_ERRORS * self.memory.rmse[list(self.recipe.targets).index(name)]
        return np.select([change > margin, change < -margin, np.isfinite(change)], [rising, falling, "steady"], "")

    def _is_outside(
        self, X: np.ndarray, is_scored: np.ndarray, is_suspect: np.ndarray, values: Mapping, notes: Notes
    ) -> np.ndarray:
        names, is_outside, suspect = self.features.names, np.zeros(len(X), bool), np.flatnonzero(is_suspect)
        for start in range(0, len(suspect), _DOMAIN_ROWS):
            outside, blamed = self.domain.check(X[rows := suspect[start : start + _DOMAIN_ROWS]])
            is_outside[rows[outside]] = True
            notes.add(rows[outside], (f"outside the domain: {names[at]} is unusual" for at in blamed))
        for name in self.features.categories:
            unseen = np.flatnonzero(is_scored & (X[:, names.index(name)] == UNSEEN))
            is_outside[unseen] = True
            notes.add(unseen, (f"outside the domain: {name} '{values[name][row]}' was never seen" for row in unseen))
        return is_outside

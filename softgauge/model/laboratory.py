"""What a course knows of the laboratory: its results, the readings beside each, and which it has learned from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softgauge.data.faults import without_impossible
from softgauge.data.logs import latest_within
from softgauge.features.timeline import Results
from softgauge.model.intake import Notes
from softgauge.model.model import Model
from softgauge.schemas.columns import Column

REPORTED = "reported (live)"
_SAVED = ("_log", "_beside", "_kept_from", "_until")


class Laboratory:
    """Times are in minutes. A row of `_log` has a time, 1 if the plant stood still, and the inputs that samples need.

    `_beside` has such a row for each sample that the readings have reached.
    """

    def __init__(self, model: Model) -> None:
        recipe, self._model = model.recipe, model
        columns = {name: column for name, column in recipe.columns.items() if column.role != "reported"}
        self._recipe = recipe.changed(columns=columns | {REPORTED: Column(role="reported")})
        self._time = recipe.named("time") or ""
        lagged = recipe.number_inputs if recipe.lags and recipe.lags.inputs and not model.is_replayed else []
        self._inputs = list(dict.fromkeys([*lagged, *filter(None, (own.reference for own in recipe.targets.values()))]))
        self._log, self._beside = np.empty((0, 2 + len(self._inputs))), np.empty((0, 2 + len(self._inputs)))
        self._kept_from, self._until = -np.inf, np.full(len(recipe.targets), -np.inf)
        self._results = [Results(*np.empty((3, 0))) for _ in recipe.targets]
        self.tell(np.empty(0), np.empty(0), np.empty((0, len(recipe.targets))), np.inf)

    def saved(self) -> dict[str, Any]:
        results = [[own.sampled, own.known, own.values] for own in self._results]
        return {name: getattr(self, name) for name in _SAVED} | {"results": results}

    def restore(self, saved: Mapping[str, Any]) -> None:
        vars(self).update({name: saved[name] for name in _SAVED}, _results=[Results(*own) for own in saved["results"]])

    def tell(self, sampled: np.ndarray, reported: np.ndarray, values: np.ndarray, since: float) -> bool:
        """Take all results as they now stand, in the order of their sampling, with a column for each target.

        It is False if one sampled after `since` undoes what was learned, or looks back to readings that are gone.
        The course must then go on from an earlier point.
        """
        learned, self._given = self._learned(since), (sampled, reported, values)
        is_too_late = (since < sampled) & (sampled < self._kept_from) & ~np.isin(sampled, self._beside[:, 0])
        self._place()
        return not is_too_late.any() and all(map(np.array_equal, learned, self._learned(since)))

    def pass_by(self, times: np.ndarray, values: Mapping[str, Any], is_stopped: np.ndarray) -> None:
        """Take in new readings."""
        inputs = without_impossible({name: values[name] for name in self._inputs if name in values}, self._recipe)
        rows = [times, is_stopped, *(inputs.get(name, times * np.nan) for name in self._inputs)]
        if len(self._log) and not self._model.is_replayed:
            self.forget(self._log[-1, 0])
        self._log = np.concatenate([self._log, np.array(rows).T])
        if self._next_sample <= times[-1]:
            self._place()

    def due(self, now: float) -> list[Results]:
        """For each target, the results that have come back since the last call."""
        if now < self._next_known:
            return [own[:0] for own in self._results]
        due = [own[(own.known > until) & (own.known <= now)] for own, until in self._by_target()]
        self._until = np.maximum(self._until, [own.known.max(initial=-np.inf) for own in due])
        self._look_ahead()
        return due

    def forget(self, now: float) -> float:
        """Drop the readings that no result is expected for any more, and give the time from which they are kept."""
        waiting = [own.sampled[own.known > until][:1] for own, until in self._by_target() if self._model.is_replayed]
        self._kept_from = max(self._kept_from, np.concatenate([[now - self._model.patience], *waiting]).min())
        self._log = self._log[max(0, self._log[:, 0].searchsorted(self._kept_from, side="right") - 1) :]
        return self._kept_from

    def lags(self, times: np.ndarray, values: Mapping[str, Any], notes: Notes) -> tuple[dict, np.ndarray]:
        """The new rows' features from earlier results, and which rows have enough of them."""
        intake, count = self._model.intake, len(times)
        if not intake.needs_lags:
            return {}, np.ones(count, dtype=bool)
        own = {self._time: times} | dict(zip(self._inputs, self._log[-count:, 2:].T, strict=True))
        rows = {name: np.append(cells, own.get(name, times * np.nan)) for name, cells in self._samples.items()}
        derived, has_history = intake.derive(rows, self._recipe)
        return intake.noted({name: cells[-count:] for name, cells in derived.items()}, has_history[-count:], notes)

    def _place(self) -> None:
        """As in `predict`, a sample stands beside the latest readings before it, and counts for nothing in a stop."""
        (sampled, reported, values), recipe, log = self._given, self._recipe, self._log
        now = log[-1, 0] if len(log) else -np.inf
        beside = np.full((len(sampled), log.shape[1]), np.nan)
        latest = latest_within(log[:, 0], sampled, recipe.join.within_minutes if recipe.join else 0)
        is_near = (latest >= 0) & (sampled <= now)
        beside[is_near] = log[latest[is_near]]
        beside[:, 0], beside[sampled < self._kept_from, 1] = sampled, 1
        is_placed = np.isin(sampled, self._beside[:, 0])
        beside[is_placed] = self._beside[self._beside[:, 0].searchsorted(sampled[is_placed])]
        self._beside, self._next_sample = beside[sampled <= now], sampled[sampled > now].min(initial=np.inf)
        rows = dict(zip([self._time, *self._inputs], np.delete(beside, 1, axis=1).T, strict=True))
        rows |= dict(zip(recipe.targets, np.where(beside[:, 1:2] == 1, np.nan, values).T, strict=True))
        self._samples = self._model.intake.true_values(rows) | {REPORTED: reported}
        delay = recipe.result_delay
        self._results = [
            Results.of(sampled, reported, self._samples[name] - self._samples.get(own.reference or "", 0), delay)
            for name, own in recipe.targets.items()
        ]
        self._look_ahead()

    def _look_ahead(self) -> None:
        self._next_known = min(own.known[own.known > until].min(initial=np.inf) for own, until in self._by_target())

    def _learned(self, since: float) -> list[np.ndarray]:
        taken = (own[(own.known <= until) & (own.sampled > since)] for own, until in self._by_target())
        return [np.array([own.sampled, own.known, own.values]) for own in taken]

    def _by_target(self) -> list[tuple[Results, float]]:
        return list(zip(self._results, self._until, strict=True))

"""Checking rows that are to be predicted, against the limits that training held its rows to."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from softgauge.data.faults import without_impossible
from softgauge.data.filled import is_filled
from softgauge.features.dataset import Features, Inputs
from softgauge.features.lags import SINCE_LAST
from softgauge.schemas.columns import Column, FileOptions, is_outside
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import Unread, convert
from softgauge.tables.frames import with_index_as_columns
from softgauge.tables.matching import match_headers, refuse_missing, refuse_repeats
from softgauge.tables.zones import Clock

Rows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any]

_FEW_ROWS = 50
_MOST_GAPS = 0.5
_IF_NOT_KNOWN = " A value that is not known yet may be left blank, under its header."


class Notes:
    """A model that replays gives an estimate even where others give none, so for it a refusal is worded otherwise."""

    def __init__(self, rows: int, is_replayed: bool = False) -> None:
        self._is_replayed = is_replayed
        self.texts = np.full(rows, "", dtype=object)
        self.doubts = np.zeros(rows, dtype=bool)  # reasons for the status "uncertain" that show in no other way

    def add(self, rows: Iterable[Any], texts: Iterable[str]) -> None:
        for row, text in zip(rows, texts, strict=True):
            self.texts[row] += f"; {text}" if self.texts[row] else text

    def refusal(self, is_partial: bool = False) -> str:
        return "not to be relied on" if self._is_replayed else "partly scored" if is_partial else "not scored"

    def add_to(self, is_meant: np.ndarray, text: str) -> None:
        self.add(rows := is_meant.nonzero()[0], [text] * len(rows))


def cells_of(rows: Rows) -> dict[str, Any]:
    """Rows as columns. Taking a few rows out of a frame at once is much faster than column by column."""
    if isinstance(rows, pd.DataFrame):
        if not isinstance(rows.index, pd.RangeIndex):
            rows = with_index_as_columns(rows)
        headers = [str(header) for header in rows.columns.tolist()]
        if len(set(headers)) < len(headers):
            refuse_repeats(headers)
        columns = rows.to_numpy(dtype=object).T if len(rows) <= _FEW_ROWS else (c for _, c in rows.items())
        return dict(zip(headers, columns, strict=True))
    given: Any = rows.to_dict() if isinstance(rows, pd.Series) else rows
    records = list(given) if np.iterable(given) and not isinstance(given, Mapping) else [given]
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("Give named columns: a frame, a list of dicts or one dict. `read_table` reads a file.")
    headers = list(dict.fromkeys(header for record in records for header in record))
    return {header: [record.get(header) for record in records] for header in headers}


class Intake:
    """pandera's checks cost too much for a single row, so here the same limits are array comparisons."""

    def __init__(self, recipe: Recipe, features: Features, target_ends: np.ndarray | None, is_replayed: bool) -> None:
        self._recipe, self._features, self._target_ends, self._is_replayed = recipe, features, target_ends, is_replayed
        used = {features.names[at] for at in np.flatnonzero(features.usable.any(axis=0))}
        inputs = {name: recipe.columns[name] for name in recipe.inputs if name in used}
        as_given = {name: recipe.columns[name].model_copy(update={"type": "text"}) for name in recipe.labels}
        position = {name: recipe.columns[name] for name in recipe.position}
        self.columns: dict[str, Column] = as_given | position | inputs
        self.needed = [*position, *inputs]
        if features.history:
            self.columns |= recipe.targets
            self.needed += [name for name in (*recipe.placing, *recipe.targets) if name not in position]
        self.read = list(self.needed)
        self.needs_lags = not is_replayed or any(target.trend for target in recipe.targets.values())
        if is_replayed:  # it remembers the results that it was trained on, and says when they have grown old
            self.needed = [name for name in self.needed if name not in recipe.targets]
        self._is_given = features.usable & np.isin(features.names, list(inputs))
        ranges = [inputs[name].range if name in inputs else (-np.inf, np.inf) for name in features.names]
        self._low, self._high = np.array(ranges, dtype=float).T
        self._comparisons = [c for c in recipe.comparisons if {c.smaller, c.larger} <= inputs.keys()]
        self._cached_match = lru_cache(maxsize=64)(self.match)

    def match(
        self, headers: Sequence[str], origin: str = "The input", units: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        matched = match_headers(headers, self._recipe.columns | self._recipe.targets, units)
        refuse_missing(self.needed, self.columns, matched, headers, origin, _IF_NOT_KNOWN)
        if not matched.keys() & self.columns.keys():
            raise InputError(f"{origin} has none of the columns {listed(self.columns)}.")
        return {name: header for name, header in matched.items() if name in self.columns}

    def select(self, cells: Mapping[str, Any]) -> dict[str, Any]:
        """The cells that the model reads, under the recipe's names."""
        return {name: cells[header] for name, header in self._cached_match(tuple(cells)).items()}

    def with_times(self, values: Mapping[str, Any], layout: FileOptions) -> tuple[dict[str, Any], Clock | None]:
        """The values with their times read, and the clock of those."""
        recipe = self._recipe
        times = convert({name: values[name] for name in recipe.times if name in values}, recipe.columns, layout)
        return {**values, **times.values}, times.clocks.get(recipe.named("time") or "")

    def true_values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The values as a history takes them: without any that are impossible or untrue. Their times have been read."""
        recipe = self._recipe
        labels = {name: given[name] for name in recipe.labels if name in given}
        values = labels | without_impossible({n: v for n, v in given.items() if n not in labels}, recipe)
        is_placed = self._is_placed(values)
        for at, name in enumerate(recipe.targets):
            results = values.get(name, np.full(len(is_placed), np.nan))
            is_untrue = ~is_placed | (self._target_ends is not None and is_outside(results, *self._target_ends[:, at]))
            if is_placed.any():
                own = {n: values[n][is_placed] for n in labels} | {name: results[is_placed]}
                is_untrue[is_placed] |= is_filled(own, name, recipe)
            values[name] = np.where(is_untrue, np.nan, results)
        return values

    def history(self, values: Mapping[str, Any], notes: Notes) -> tuple[dict, np.ndarray]:
        """The features from earlier rows of `true_values`, and which rows have enough of them."""
        recipe, history, is_placed = self._recipe, self._features.history, self._is_placed(values)
        assert history
        notes.add_to(~is_placed, f"not scored: {recipe.named('time')} cannot be read")
        derived, has_history = dict[str, np.ndarray](), is_placed.copy()
        if is_placed.any() and self.needs_lags:
            placed = values if is_placed.all() else {name: cells[is_placed] for name, cells in values.items()}
            derived, has_history[is_placed] = self.derive(placed, recipe)
        if not (is_placed if self._is_replayed else has_history).any():
            raise InputError(f"The history is too short: {history.needs(recipe)}, each with its time.")
        derived = {name: np.where(is_placed, own[np.cumsum(is_placed) - 1], np.nan) for name, own in derived.items()}
        return self.noted(derived, has_history, notes, is_placed)

    def derive(self, values: Mapping[str, Any], recipe: Recipe) -> tuple[dict[str, np.ndarray], np.ndarray]:
        assert self._features.history
        if self._is_replayed and recipe.lags:  # only a trend asks, and only for the results
            recipe = recipe.changed(lags=recipe.lags.model_copy(update={"inputs": 0}))
        return self._features.history.derive(values, recipe, len(next(iter(values.values()))))

    def noted(
        self, derived: dict, has_history: np.ndarray, notes: Notes, is_placed: np.ndarray | bool = True
    ) -> tuple[dict, np.ndarray]:
        """With a note for each row that has too little history. A replay needs none."""
        assert self._features.history
        if self._is_replayed:
            return derived, np.broadcast_to(is_placed, has_history.shape)
        notes.add_to(is_placed & ~has_history, f"not scored: {self._features.history.needs(self._recipe)}")
        if SINCE_LAST in derived:
            notes.add_to(is_stale := has_history & np.isnan(derived[SINCE_LAST]), "no measurement since a long stop")
            notes.doubts |= is_stale
        return derived, has_history

    def _is_placed(self, values: Mapping[str, Any]) -> np.ndarray:
        time = self._recipe.named("time")
        return ~pd.isna(values[time]) if time else np.ones(len(next(iter(values.values()))), dtype=bool)

    def screen(self, unreads: list[Unread], inputs: Inputs, is_running: np.ndarray, notes: Notes) -> np.ndarray:
        """For each row and target, whether it can be predicted. All that is amiss goes into the notes."""
        X, names = inputs.X, self._features.names
        for unread in unreads:
            notes.add(unread.cells.index, (f"{unread.column} '{c}' is {unread.problem}" for c in unread.cells))
        is_impossible = is_outside(X, self._low, self._high)
        faults = [
            (row, f"{names[at]} {X[row, at]:g} is {self.columns[names[at]].out_of_range}")
            for row, at in np.argwhere(is_impossible)
        ]
        for comparison in self._comparisons:
            pair = [names.index(comparison.smaller), names.index(comparison.larger)]
            smaller, larger = X[:, pair].T
            for row in np.flatnonzero(comparison.is_broken(smaller, larger)):
                is_impossible[row, pair] = True
                faults.append((row, f"breaks {comparison.text}"))
        is_scorable = ~(is_impossible @ self._is_given.T) & is_running[:, None]
        if (gaps := np.isnan(X) & self._is_given.any(axis=0)).any():
            has_enough = gaps.astype(float) @ self._is_given.T <= _MOST_GAPS * self._is_given.sum(axis=1)
            has_enough &= ~np.isnan(inputs.offset)
            is_scorable &= has_enough
            for row in np.flatnonzero(gaps.any(axis=1) & is_running):
                missing = listed((names[at] for at in np.flatnonzero(gaps[row])), 3)
                if has_enough[row].all():
                    notes.add([row], [f"estimates stand in for {missing}"])
                else:
                    faults.append((row, f"no value for {missing}"))
        for row, fault in faults:
            notes.add([row], [f"{notes.refusal(is_scorable[row].any())}: {fault}"])
        return is_scorable

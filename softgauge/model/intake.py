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

Rows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any]

_FEW_ROWS = 50
_MOST_GAPS = 0.5
_IF_NOT_KNOWN = " A value that is not known yet may be left blank, under its header."


class Notes:
    def __init__(self, rows: int) -> None:
        self.texts = np.full(rows, "", dtype=object)
        self.doubts = np.zeros(rows, dtype=bool)  # reasons for the status "uncertain" that show in no other way

    def add(self, rows: Iterable[Any], texts: Iterable[str]) -> None:
        for row, text in zip(rows, texts, strict=True):
            self.texts[row] += f"; {text}" if self.texts[row] else text

    def add_to(self, is_meant: np.ndarray, text: str) -> None:
        self.add(np.flatnonzero(is_meant), [text] * int(is_meant.sum()))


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

    def __init__(self, recipe: Recipe, features: Features, target_ends: np.ndarray | None) -> None:
        self._recipe, self._features, self._target_ends = recipe, features, target_ends
        used = {features.names[at] for at in np.flatnonzero(features.usable.any(axis=0))}
        inputs = {name: recipe.columns[name] for name in recipe.inputs if name in used}
        as_given = {name: recipe.columns[name].model_copy(update={"type": "text"}) for name in recipe.labels}
        position = {name: recipe.columns[name] for name in recipe.position}
        self.columns: dict[str, Column] = as_given | position | inputs
        self.needed = [*position, *inputs]
        if features.history:
            self.columns |= recipe.targets
            self.needed += [name for name in (*recipe.placing, *recipe.targets) if name not in position]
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

    def history(self, given: Mapping[str, Any], layout: FileOptions, notes: Notes) -> tuple[dict, np.ndarray]:
        """The features from earlier rows, and which rows have enough of them. Impossible values are no history."""
        recipe, history, count = self._recipe, self._features.history, len(notes.texts)
        if not history:
            return {}, np.ones(count, dtype=bool)
        labels = {name: given[name] for name in recipe.labels if name in given}
        values = labels | without_impossible({n: v for n, v in given.items() if n not in labels}, recipe)
        is_placed = np.ones(count, dtype=bool)
        if time := recipe.named("time"):
            values |= convert({time: values[time]}, recipe.columns, layout).values
            is_placed = ~pd.isna(values[time])
            notes.add_to(~is_placed, f"not scored: {time} cannot be read")
        derived: dict[str, np.ndarray] = {}
        has_history = np.zeros(count, dtype=bool)
        if is_placed.any():
            placed = {name: cells[is_placed] for name, cells in values.items()}
            derived, has_history[is_placed] = history.derive(
                placed | self._true_results(placed), recipe, int(is_placed.sum())
            )
        if not has_history.any():
            raise InputError(f"The history is too short: {history.needs(recipe)}, each with its time.")
        notes.add_to(is_placed & ~has_history, f"not scored: {history.needs(recipe)}")
        spread_out = {
            name: np.where(is_placed, cells[np.cumsum(is_placed) - 1], np.nan) for name, cells in derived.items()
        }
        if SINCE_LAST in spread_out:
            notes.add_to(is_stale := has_history & np.isnan(spread_out[SINCE_LAST]), "no measurement since a long stop")
            notes.doubts |= is_stale
        return spread_out, has_history

    def _true_results(self, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """As in training, neither a filled-in value nor a wild one counts."""
        results = {}
        for at, name in enumerate(self._recipe.targets):
            is_wild = self._target_ends is not None and is_outside(values[name], *self._target_ends[:, at])
            results[name] = np.where(is_filled(values, name, self._recipe) | is_wild, np.nan, values[name])
        return results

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
            notes.add([row], [f"{'partly' if is_scorable[row].any() else 'not'} scored: {fault}"])
        return is_scorable

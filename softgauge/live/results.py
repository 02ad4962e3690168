"""The laboratory's results on their way into a store and out of it. They may be late, corrected or withdrawn."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from softgauge.links.contract import Batch
from softgauge.live.store import EVER, Result, Store
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import convert


class Sheet(NamedTuple):
    """A row for each sample, in order, and in `values` a column for each target. A `reported` time may be NaT."""

    sampled: np.ndarray
    reported: np.ndarray
    arrived: np.ndarray
    values: np.ndarray


def results_in(batch: Batch, recipe: Recipe) -> list[Result]:
    """Those of a batch that have a value."""
    sampled, counts, results = batch.times.astype(np.int64).tolist(), Counter[tuple](), []
    reported = np.asarray(batch.cells.get(recipe.named("reported") or "", [None] * len(sampled)), "datetime64[us]")
    for name in [name for name in recipe.targets if name in batch.cells]:
        for time, back, cell in zip(sampled, reported, batch.cells[name], strict=True):
            if cell is not None and cell == cell:
                value = cell if isinstance(cell, str) else float(cell)
                when = None if np.isnat(back) else int(back.view(int))
                results.append(Result(time, name, counts[time, name], value, when))
                counts[time, name] += 1
    return results


def mirror(store: Store, batch: Batch, recipe: Recipe, after: int) -> None:
    """Bring the store's results in line with a source's. What is missing before its first row was only purged there."""
    given, kept = set(results_in(batch, recipe)), store.results_read(after)
    times, places = set(batch.times.astype(np.int64).tolist()), {result[:3] for result in given}
    first = min(times) if batch.is_whole and times else -EVER
    covered = [own for own in kept if own.target in batch.cells and (own.sampled >= first or own.sampled in times)]
    if changes := [*(given - kept), *(own._replace(value=None) for own in covered if own[:3] not in places)]:
        store.put_results(changes, is_entered=False)


def sheet_of(results: Mapping[Result, int], recipe: Recipe) -> Sheet:
    """Results that came apart stand in rows of their own."""
    rows = [(result, arrived) for result, arrived in results.items() if result.target in recipe.targets]
    cells = {name: [own.value if own.target == name else None for own, _ in rows] for name in recipe.targets}
    values = np.column_stack(list(convert(cells, recipe.targets, FileOptions()).values.values()))
    times = np.array([(own.sampled, own.reported, arrived) for own, arrived in rows], "datetime64[us]").reshape(-1, 3)
    # The targets of one sample share a row where they can, since checks and lags look across it.
    places: dict[tuple, int] = {}
    at = [
        places.setdefault((own.sampled, own.repeat, own.reported, arrived // 10**6), len(places))
        for own, arrived in rows
    ]
    merged = np.full((len(places), values.shape[1]), np.nan)
    np.fmax.at(merged, at, values)
    sampled, reported, arrived = times[np.unique(at, return_index=True)[1]].T
    return Sheet(sampled, reported, arrived, merged)

"""All of a file's rows as values, with none rejected, for uses that need each row's history."""

import numpy as np
import pandas as pd

from softgauge.features.joins import latest_earlier, open_halves
from softgauge.model.gauge import Gauge
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import convert
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Files, Source


def typed_rows(gauge: Gauge, files: Files, with_log: bool = False) -> tuple[pd.DataFrame, np.ndarray]:
    """All rows as values, and which are DATA's.

    Of two files, the measurements come first. The log of inputs follows if it is DATA, or `with_log`.
    """
    if not files.others:
        rows = _typed(gauge.recipe, files.open(gauge.recipe), gauge.intake.needed)
        return rows, np.ones(len(rows), dtype=bool)
    join, time = gauge.recipe.join, gauge.recipe.named("time")
    if join and join.by == "position":
        raise InputError(f"A prediction needs '{join.inputs}' alone. Give that as DATA, without --with.")
    measured, logged = (
        _typed(half, source, [name for name in gauge.intake.needed if name in half.declared])
        for half, source in open_halves(gauge.recipe, files)
    )
    assert join
    row = latest_earlier(measured[time], logged[time], join)
    history = measured.join(logged.drop(columns=time).reindex(row).set_axis(measured.index))
    if join.inputs in files.others and not with_log:
        return history, np.ones(len(history), dtype=bool)
    both = pd.concat([history, logged], ignore_index=True)
    return both, np.arange(len(both)) >= len(history)


def _typed(recipe: Recipe, source: Source, needed: list[str]) -> pd.DataFrame:
    headers = match_headers(source.headers, recipe.declared, source.units)
    refuse_missing(needed, recipe.declared, headers, source.headers, source.path.name)
    cells = source.cells()
    return pd.DataFrame(convert({n: cells[h] for n, h in headers.items()}, recipe.declared, source.layout).values)

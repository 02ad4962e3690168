"""Predicting a file: in chunks, unless rows need the rows before them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from softgauge.features.joins import latest_earlier, open_halves
from softgauge.features.ledger import month_columns
from softgauge.model.gauge import Gauge
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.tables.arrival import unchanged
from softgauge.tables.conversion import convert
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Files, Source, open_table
from softgauge.tables.writer import refuse_overwrite, write_table


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0
    outside: int = 0

    def __str__(self) -> str:
        return f"{self.rows:,} rows: {self.unscored:,} not scored, {self.outside:,} outside the domain."


def predict_file(gauge: Gauge, files: Files, output: Path) -> Tally:
    tally = Tally()

    def counted() -> Iterator[pd.DataFrame]:
        with unchanged(files):
            for chunk in predictions(gauge, files):
                is_scored = chunk[[f"{name}_pred" for name in gauge.recipe.targets]].notna().any(axis=1)
                tally.rows += len(chunk)
                tally.unscored += int((~is_scored).sum())
                tally.outside += int((is_scored & ~chunk["in_domain"]).sum())
                yield chunk

    refuse_overwrite(output, files.paths)
    write_table(output, counted())
    return tally


def predictions(gauge: Gauge, files: Files) -> Iterator[pd.DataFrame]:
    if files.others:
        cells, is_wanted = typed_rows(gauge, files)
        yield gauge.predict(cells)[is_wanted]
        return
    recipe = gauge.recipe
    source = open_table(files.data, files.options.over(recipe.file), recipe.declared)
    if recipe.demand and month_columns(source.headers, source.layout.date_order):
        raise InputError(
            "`predict` takes a row for each series and month. For a column a month, use `order`."
        )
    headers = gauge.intake.match(source.headers, files.data.name, source.units)

    def answer(chunk: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            gauge.answer({name: chunk[header] for name, header in headers.items()}, source.layout)
        )

    chunks = iter([source.cells()]) if recipe.needs_history else source.chunks
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cpu_count()) as pool:
        while some := list(islice(chunks, cpu_count())):
            yield from pool.map(answer, some)


def typed_rows(gauge: Gauge, files: Files) -> tuple[pd.DataFrame, np.ndarray]:
    """All rows as values, and which are DATA's. If DATA holds the inputs, the measurements come first as history."""
    if not files.others:
        rows = _typed(
            gauge.recipe,
            open_table(files.data, files.options.over(gauge.recipe.file), gauge.recipe.declared),
            gauge.intake.needed,
        )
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
    if join.inputs in files.others:
        return history, np.ones(len(history), dtype=bool)
    both = pd.concat([history, logged], ignore_index=True)
    return both, np.arange(len(both)) >= len(history)


def _typed(recipe: Recipe, source: Source, needed: list[str]) -> pd.DataFrame:
    headers = match_headers(source.headers, recipe.declared, source.units)
    refuse_missing(needed, recipe.declared, headers, source.headers, source.path.name)
    cells = source.cells()
    return pd.DataFrame(
        convert({n: cells[h] for n, h in headers.items()}, recipe.declared, source.layout).values
    )

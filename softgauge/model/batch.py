"""Predicting a file: in chunks, unless rows need the rows before them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from softgauge.features.ledger import month_columns
from softgauge.model.gauge import Gauge
from softgauge.model.rows import typed_rows
from softgauge.schemas.errors import InputError
from softgauge.tables.arrival import unchanged
from softgauge.tables.source import Files
from softgauge.tables.writer import refuse_overwrite, write_table


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0
    partly_scored: int = 0
    outside: int = 0

    def __str__(self) -> str:
        partly = f" {self.partly_scored:,} with a target left blank," if self.partly_scored else ""
        return f"{self.rows:,} rows: {self.unscored:,} not scored,{partly} {self.outside:,} outside the domain."


def predict_file(gauge: Gauge, files: Files, output: Path) -> Tally:
    tally = Tally()

    def counted() -> Iterator[pd.DataFrame]:
        with unchanged(files):
            for chunk in predictions(gauge, files):
                is_given = chunk[[f"{name}_pred" for name in gauge.recipe.targets]].notna()
                is_scored = is_given.any(axis=1)
                tally.rows += len(chunk)
                tally.unscored += int((~is_scored).sum())
                tally.partly_scored += int((is_scored & ~is_given.all(axis=1)).sum())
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
    source = files.open(recipe)
    if recipe.demand and month_columns(source.headers, source.layout.date_order):
        raise InputError("`predict` takes a row for each series and month. For a column a month, use `order`.")
    headers = gauge.intake.match(source.headers, files.data.name, source.units)

    def answer(chunk: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(gauge.answer({name: chunk[header] for name, header in headers.items()}, source.layout))

    chunks = iter([source.cells()]) if recipe.needs_history else source.chunks
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cpu_count()) as pool:
        while some := list(islice(chunks, cpu_count())):
            yield from pool.map(answer, some)

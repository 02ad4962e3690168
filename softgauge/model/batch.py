"""Predicting a file, chunk by chunk."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from softgauge.model.gauge import Gauge
from softgauge.tables.source import Files, open_table
from softgauge.tables.writer import refuse_overwrite, write_table


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0
    outside: int = 0

    def __str__(self) -> str:
        return f"{self.rows:,} rows: {self.unscored:,} not scored, {self.outside:,} outside the domain."


def predictions(gauge: Gauge, files: Files) -> Iterator[pd.DataFrame]:
    source = open_table(files.data, files.options.over(gauge.recipe.file), gauge.recipe.declared)
    headers = gauge.intake.match(source.headers, files.data.name, source.units)
    for chunk in source.chunks:
        answer = gauge.answer({name: chunk[header] for name, header in headers.items()}, source.layout)
        yield pd.DataFrame(answer)


def predict_file(gauge: Gauge, files: Files, output: Path) -> Tally:
    tally = Tally()

    def counted() -> Iterator[pd.DataFrame]:
        for chunk in predictions(gauge, files):
            is_scored = chunk[[f"{name}_pred" for name in gauge.recipe.targets]].notna().any(axis=1)
            tally.rows += len(chunk)
            tally.unscored += int((~is_scored).sum())
            tally.outside += int((is_scored & ~chunk["in_domain"]).sum())
            yield chunk

    refuse_overwrite(output, files.paths)
    write_table(output, counted())
    return tally

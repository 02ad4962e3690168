"""Predicting a file: in chunks, unless rows need the rows before them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from softgauge.data.account import as_shown
from softgauge.model.model import Model, Work
from softgauge.pipeline.loading import open_to_predict, unchecked_rows
from softgauge.tables.arrival import unchanged
from softgauge.tables.conversion import as_text
from softgauge.tables.outputs import is_predictions, refuse_overwrite
from softgauge.tables.source import Files
from softgauge.tables.writer import write_table


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0
    partly_scored: int = 0
    outside: int = 0
    uncertain: int = 0
    bad: int = 0

    def __str__(self) -> str:
        partly = f" {self.partly_scored:,} with a target left blank," if self.partly_scored else ""
        return (
            f"{self.rows:,} rows: {self.unscored:,} not scored,{partly} {self.outside:,} outside the domain. "
            f"Status: {self.rows - self.uncertain - self.bad:,} good, {self.uncertain:,} uncertain, {self.bad:,} bad."
        )


def predict_file(model: Model, files: Files, output: Path, work: Work | None = None) -> Tally:
    tally = Tally()

    def counted() -> Iterator[pd.DataFrame]:
        with unchanged(files):
            for chunk in predictions(model, files, work):
                is_given = chunk[[f"{name}_pred" for name in model.recipe.targets]].notna()
                is_scored = is_given.any(axis=1)
                tally.rows += len(chunk)
                tally.unscored += int((~is_scored).sum())
                tally.partly_scored += int((is_scored & ~is_given.all(axis=1)).sum())
                tally.outside += int((is_scored & ~chunk["in_domain"]).sum())
                tally.uncertain += int((chunk["status"] == "uncertain").sum())
                tally.bad += int((chunk["status"] == "bad").sum())
                yield chunk

    refuse_overwrite(output, is_predictions, files.paths)
    write_table(output, counted())
    return tally


def predictions(model: Model, files: Files, work: Work | None = None) -> Iterator[pd.DataFrame]:
    if files.others:
        yield _joined(model, files, work)
        return
    source = open_to_predict(model.recipe, files)
    headers = model.intake.match(source.headers, source.name, source.units)

    def answer(earlier: pd.DataFrame, chunk: pd.DataFrame) -> pd.DataFrame:
        rows = pd.concat([earlier, chunk]) if len(earlier) else chunk
        answered = model.answer({name: rows[header] for name, header in headers.items()}, source.layout, work)
        return pd.DataFrame(answered)[len(earlier) :]

    chunks = iter([source.cells()]) if model.features.history else source.chunks
    # A sensor that froze at the end of one chunk is still frozen in the next.
    look_back = model.memory.habits.look_back if model.memory.habits else 0
    pairs = ((before.tail(look_back), chunk) for before, chunk in pairwise(chain([pd.DataFrame()], chunks)))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cpu_count()) as pool:
        while some := list(islice(pairs, cpu_count())):
            yield from pool.map(lambda pair: answer(*pair), some)


def _joined(model: Model, files: Files, work: Work | None) -> pd.DataFrame:
    rows, is_wanted, clock, is_sample = unchecked_rows(model, files)
    answers = model.predict_read(rows, is_sample, clock, work)
    if clock and (time := model.recipe.named("time")):
        answers[time] = as_text(as_shown(rows[[time]], clock)[time])
    return answers[is_wanted]

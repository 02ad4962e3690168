"""Advice on the rows of a file."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from softgauge.data.account import as_shown
from softgauge.model.advising import advised
from softgauge.model.aims import Moves, Request
from softgauge.model.model import Model
from softgauge.pipeline.loading import unchecked_rows
from softgauge.tables.conversion import as_text
from softgauge.tables.outputs import is_advice, refuse_overwrite
from softgauge.tables.source import Files
from softgauge.tables.writer import write_table


def advise_on(model: Model, files: Files, aim: Mapping[str, float], move: Moves, output: Path | None) -> pd.DataFrame:
    """For the latest row. With an output and without a history, for every row."""
    work = partial(advised, model, Request(model, aim, move), only_latest=not output)
    if output:
        refuse_overwrite(output, is_advice, files.paths)
    rows, _, clock, is_sample = unchecked_rows(model, files, needs_log=True)
    advice = model.predict_read(rows, is_sample, clock, work)
    advice = advice[advice["advice"].notna()].infer_objects()
    if clock and (time := model.recipe.named("time")):
        advice[time] = as_text(as_shown(rows.loc[advice.index, [time]], clock)[time])
    if output:
        write_table(output, advice)
    return advice

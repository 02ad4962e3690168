"""The operator's chart: measurements, the estimate with its band, the control limits, and the direction."""

from pathlib import Path

import numpy as np
import pandas as pd

from softgauge.data.account import as_shown
from softgauge.data.checked import in_time_order
from softgauge.model.model import Model
from softgauge.pipeline.loading import unchecked_rows
from softgauge.report.error_charts import answers_chart
from softgauge.report.page import Page, Section
from softgauge.report.verdict import SIMULATED
from softgauge.report.wording import figure_text
from softgauge.schemas.errors import InputError
from softgauge.tables.outputs import is_page, refuse_overwrite
from softgauge.tables.source import Files
from softgauge.tables.writer import write_text

_LATEST_ROWS = 150


def write_trend(model: Model, files: Files, output: Path) -> list[str]:
    """Gives what there is to say."""
    refuse_overwrite(output, is_page, files.paths)
    write_text(output, (page := trend_page(model, files)).html())
    return [*(line for section in page.sections for line in section.sentences), f"Wrote {output}."]


def trend_page(model: Model, files: Files) -> Page:
    recipe = model.recipe
    if not recipe.lags:
        raise InputError(f"A trend needs a model with lags, and '{recipe.name}' has none.")
    rows, _, clock, _ = unchecked_rows(model, files, needs_log=True)
    rows = in_time_order(rows, recipe)
    answers, rows, series = model.predict_read(rows, clock=clock), as_shown(rows, clock), recipe.timeline
    sections = [
        _section(model, name, f"{name} {key}".strip(), rows.loc[index], answers.loc[index])
        for key, index in (rows.groupby(series).groups if series else {"": rows.index}).items()
        for name in recipe.targets
    ]
    return Page(f"{recipe.title or recipe.name}: trend", sections, [SIMULATED] if model.memory.is_simulated else [])


def _section(model: Model, name: str, title: str, rows: pd.DataFrame, answers: pd.DataFrame) -> Section:
    recipe, target, time = model.recipe, model.recipe.targets[name], model.recipe.named("time")
    latest, when = answers.iloc[-1], f"At {rows[time].iloc[-1]}" if time else "In the last row"
    estimate, low, high = (latest[f"{name}_{part}"] for part in ("pred", "lo", "hi"))
    sentences = [f"{when} there is no estimate."]
    if np.isfinite(estimate):
        span = f"{recipe.coverage:.0%} interval {figure_text(low)} to {figure_text(high)}"
        direction = f", {latest[f'{name}_trend']}" if latest.get(f"{name}_trend") else ""
        sentences = [f"{when} the estimate is {figure_text(estimate)} {target.unit} ({span}){direction}."]
        if limits := target.control_limits:
            side = "below" if estimate < limits[0] else "above" if estimate > limits[1] else "within"
            sentences.append(f"That is {side} the control limits, {limits[0]:g} to {limits[1]:g} {target.unit}.")
    sentences += [f"Note: {latest['note']}."] if latest["note"] else []
    start = rows.index[rows[name].notna() | rows[name].isna().all()][-_LATEST_ROWS:][0]
    rows, answers = rows.loc[start:], answers.loc[start:]
    return Section(title, sentences, figures=[answers_chart(rows.get(time), rows, answers, name, recipe)])

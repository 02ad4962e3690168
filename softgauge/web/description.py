"""What a model's HTTP endpoint takes and gives, for programs and for people."""

import json
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import ChoiceLoader, PackageLoader

from softgauge.features.lags import SINCE_LAST, lag_name
from softgauge.model.model import Model
from softgauge.report.page import Page, Section, templates
from softgauge.spares.demand import MIN_HISTORY, SIZE
from softgauge.spares.periods import Period

_JSON_TYPES = {"number": "number", "text": "string", "date": "string"}


def row_schemas(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    """JSON schemas of a request and of its answer."""
    given = {
        name: {"type": [_JSON_TYPES[column.type], "null"], "description": column.unit}
        for name, column in model.intake.columns.items()
    }
    figures = {name: {"type": ["string" if name.endswith("_trend") else "number", "null"]} for name in model.outputs}
    answered: dict[str, Any] = {name: given[name] for name in model.recipe.labels} | figures
    answered |= {
        "in_domain": {"type": "boolean"},
        "note": {"type": "string"},
        "status": {"enum": ["good", "uncertain", "bad"]},
    }
    return (
        {"type": "array", "items": {"type": "object", "properties": given, "required": model.intake.needed}},
        {"type": "array", "items": {"type": "object", "properties": answered}},
    )


def example_rows(model: Model) -> list[dict[str, Any]]:
    """The usual row. A model that looks back gets as many before it as it needs, with their results."""
    recipe, features = model.recipe, model.features
    usual = dict(zip(features.names, model.usual_row, strict=True))
    if recipe.position and len(model.memory.sites):
        usual |= dict(zip(recipe.position, np.median(model.memory.sites, axis=0), strict=True))

    def cell(name: str, share: float = 1) -> Any:
        if np.isnan(value := usual.get(name, np.nan)):
            return None
        return features.categories[name][int(value)] if name in features.categories else float(f"{value * share:.6g}")

    row: dict[str, Any] = {name: cell(name) for name in model.intake.read}
    if not features.history:
        return [row]
    if recipe.timeline:
        row[recipe.timeline] = next(iter(model.memory.groups), "A")
    results = {name: round(cell(SIZE) or 1) if recipe.demand else cell(lag_name(name, 1)) for name in recipe.targets}
    habits, earlier = model.memory.habits, range(recipe.lags.depth if recipe.lags else MIN_HISTORY, 0, -1)
    # A sensor that never stands still would be taken for frozen, so its earlier readings differ a little.
    restless = set(np.compress(np.isfinite(habits.flat_rows), habits.names)) if habits else set()
    rows = [row | {n: cell(n, 1 - back / 1000) for n in row if n in restless} | results for back in earlier] + [row]
    if time := recipe.named("time"):
        age = np.expm1(usual.get(SINCE_LAST, np.nan))  # without a stated delay, the known result is the last but one
        step = np.fmax(np.round(age / 2 if recipe.result_delay is None else age), np.ceil(recipe.result_delay or 1))
        times = _times(model, time, int(step) * np.arange(1, len(rows) + 1))
        rows = [own | {time: at} for own, at in zip(rows, times, strict=True)]
    return rows


def _times(model: Model, name: str, steps: np.ndarray) -> list[Any]:
    """So many minutes after the end of training, or periods for a demand."""
    recipe, last = model.recipe, model.memory.last_time or 0
    if recipe.columns[name].type != "date":
        return (last + steps).tolist()
    end = np.datetime64("2000-01-01") + np.timedelta64(int(last + (model.memory.offset or 0)), "m")
    if recipe.demand:
        period = Period.of(recipe)
        return np.datetime_as_string(period.starts(period.numbers([end]) + steps), "D").tolist()
    return np.datetime_as_string(end + steps.astype("m8[m]"), "m").tolist()


def docs_page(model: Model | None) -> str:
    """Without a model, the page that asks for the token."""
    shared = templates()
    assert shared.loader
    loader = ChoiceLoader([PackageLoader(__package__), shared.loader])
    template = shared.overlay(loader=loader).get_template("docs.html.jinja")
    if not model:
        return template.render(page=Page("softgauge", []))
    rows = example_rows(model)
    about = f"{'The last row here' if len(rows) > 1 else 'This'} is the model's usual row."
    return template.render(page=_described(model), about=about, example=json.dumps(rows, indent=2, ensure_ascii=False))


def _described(model: Model) -> Page:
    columns = [
        {
            "column": name,
            "type": c.type,
            "unit": c.unit,
            "needed": "yes" * (name in model.intake.needed),
        }
        for name, c in model.intake.columns.items()
    ]
    aliases = [
        f"{name} may also be called {', '.join(c.aliases)}." for name, c in model.intake.columns.items() if c.aliases
    ]
    calls = [
        "POST /predict takes a JSON list of rows, and answers with a list of as many.",
        "GET /drivers gives each target's drivers. POST /explain answers as /predict does, with the reasons.",
        'POST /advise takes {"rows": […], "aim": {"TARGET": VALUE}, "move": ["INPUT"]}, and gives the least moves.',
        "POST /readings takes rows with their time, keeps them as history, and answers with their estimates.",
        "POST /results takes results with their sampling times. GET /estimate gives the newest estimate.",
        "GET /health gives the version in use, and GET /openapi.json this page for programs.",
    ]
    outputs = pd.DataFrame({"column": [*model.recipe.labels, *model.outputs, "in_domain", "note", "status"]})
    sections = [
        Section("Calls", calls),
        Section("A row in", tables=[pd.DataFrame(columns)], notes=aliases),
        Section("A row out", tables=[outputs]),
    ]
    return Page(model.recipe.title or model.recipe.name, sections, opening=0)

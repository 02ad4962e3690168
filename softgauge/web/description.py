"""What a model's HTTP endpoint takes and gives, for programs and for people."""

from typing import Any

import pandas as pd

from softgauge.model.model import Model
from softgauge.report.page import Page, Section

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


def endpoint_page(model: Model) -> Page:
    columns = [
        {
            "column": name,
            "type": c.type,
            "unit": c.unit,
            "needed": "yes" * (name in model.intake.needed),
            "also": ", ".join(c.aliases),
        }
        for name, c in model.intake.columns.items()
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
        Section("A row in", tables=[pd.DataFrame(columns)]),
        Section("A row out", tables=[outputs]),
    ]
    return Page(model.recipe.title or model.recipe.name, sections)

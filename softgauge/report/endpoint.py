"""What a model's HTTP endpoint takes and gives, for programs and for people."""

from typing import Any

import pandas as pd

from softgauge.model.gauge import Gauge
from softgauge.report.page import Page, Section

_JSON_TYPES = {"number": "number", "text": "string", "date": "string"}


def row_schemas(gauge: Gauge) -> tuple[dict[str, Any], dict[str, Any]]:
    """JSON schemas of a request and of its answer."""
    given = {
        name: {"type": [_JSON_TYPES[column.type], "null"], "description": column.unit}
        for name, column in gauge.intake.columns.items()
    }
    figures = {name: {"type": ["string" if name.endswith("_trend") else "number", "null"]} for name in gauge.outputs}
    answered: dict[str, Any] = {name: given[name] for name in gauge.recipe.labels} | figures
    answered |= {"in_domain": {"type": "boolean"}, "note": {"type": "string"}}
    return (
        {"type": "array", "items": {"type": "object", "properties": given, "required": gauge.intake.needed}},
        {"type": "array", "items": {"type": "object", "properties": answered}},
    )


def endpoint_page(gauge: Gauge) -> Page:
    columns = [
        {
            "column": name,
            "type": c.type,
            "unit": c.unit,
            "needed": "yes" * (name in gauge.intake.needed),
            "also": ", ".join(c.aliases),
        }
        for name, c in gauge.intake.columns.items()
    ]
    calls = [
        "POST /predict takes a JSON list of rows, and answers with a list of as many.",
        "GET /health gives the version in use, and GET /openapi.json this page for programs.",
    ]
    outputs = pd.DataFrame({"column": [*gauge.recipe.labels, *gauge.outputs, "in_domain", "note"]})
    sections = [
        Section("Calls", calls),
        Section("A row in", tables=[pd.DataFrame(columns)]),
        Section("A row out", tables=[outputs]),
    ]
    return Page(gauge.recipe.title or gauge.recipe.name, sections)

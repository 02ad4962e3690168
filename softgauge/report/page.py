"""A page of text, tables and charts that needs no network."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import pandas as pd
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from softgauge.report.wording import figure_text, markdown_text


@dataclass(frozen=True)
class Section:
    title: str
    sentences: Sequence[str] = ()
    tables: Sequence[pd.DataFrame] = ()
    figures: Sequence[go.Figure] = ()


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    warnings: Sequence[str] = field(default_factory=list)

    def html(self) -> str:
        return (
            _templates()
            .get_template("page.html.jinja")
            .render(page=self, plotly=get_plotlyjs() if any(s.figures for s in self.sections) else "")
        )

    def fragment(self) -> str:
        """The text and the tables alone, to stand within another page."""
        return _templates().get_template("sections.html.jinja").render(page=self)

    def markdown(self) -> str:
        """The warnings and the first section, for MLflow's and Prefect's pages."""
        blocks = [markdown_text(text) for text in (*self.warnings, *self.sections[0].sentences)]
        for table in (table for table in self.sections[0].tables if len(table)):
            rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
            blocks.append("\n".join(f"| {' | '.join(map(markdown_text, row))} |" for row in rows))
        return "\n\n".join(blocks)


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
    templates.filters["figure_text"] = figure_text
    templates.filters["spec"] = lambda figure: json.loads(figure.to_json())
    return templates

"""A page of text, tables and charts that needs no network."""

import json
from collections.abc import Mapping, Sequence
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
    notes: Sequence[str] = ()  # below the tables
    commands: Mapping[str, str] = field(default_factory=dict)  # by what each is for


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    warnings: Sequence[str] = field(default_factory=list)
    alarms: Sequence[str] = ()
    opening: int = 1  # how many sections sum the page up

    def html(self) -> str:
        return (
            templates()
            .get_template("page.html.jinja")
            .render(page=self, plotly=get_plotlyjs() if any(s.figures for s in self.sections) else "")
        )

    def fragment(self) -> str:
        """The text and the tables alone, to stand within another page."""
        return templates().get_template("sections.html.jinja").render(page=self)

    def markdown(self) -> str:
        """The alarms, the warnings and the opening, for MLflow's and Prefect's pages."""
        blocks = [f"**Alarm:** {markdown_text(text)}" for text in self.alarms] + list(map(markdown_text, self.warnings))
        for section in self.sections[: self.opening]:
            blocks += [f"### {markdown_text(section.title)}", *map(markdown_text, section.sentences)]
            for table in (table for table in section.tables if len(table)):
                rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
                blocks.append("\n".join(f"| {' | '.join(map(markdown_text, row))} |" for row in rows))
            blocks += [markdown_text(f"{purpose}: {command}") for purpose, command in section.commands.items()]
        return "\n\n".join(blocks)


@cache
def templates() -> Environment:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
    environment.filters["figure_text"] = figure_text
    environment.filters["spec"] = lambda figure: json.loads(figure.to_json())
    return environment

"""Maps of a model's predictions over a survey grid."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from softgauge.model.model import Model
from softgauge.pipeline.predicting import predictions
from softgauge.report.canvas import canvas, plain, with_unit
from softgauge.report.page import Page, Section
from softgauge.report.verdict import SIMULATED
from softgauge.schemas.errors import InputError
from softgauge.tables.outputs import is_page, is_predictions, refuse_overwrite
from softgauge.tables.source import Files
from softgauge.tables.writer import write_table, write_text

_MOST_CELLS_ACROSS = 250
_MASK = "#b8bec6"


def write_maps(model: Model, grid: Files, folder: Path) -> list[Path]:
    """A page of maps, and an x, y, value export."""
    position = model.recipe.position
    if not position:
        raise InputError(f"'{model.recipe.name}' has no columns with the roles 'x' and 'y', so it cannot be mapped.")
    page, export = folder / "maps.html", folder / "predictions.csv"
    refuse_overwrite(page, is_page, grid.paths)
    refuse_overwrite(export, is_predictions, grid.paths)
    table = pd.concat([chunk[[*position, *model.outputs, "in_domain", "status"]] for chunk in predictions(model, grid)])
    table = table.dropna(subset=position)
    _refuse_swapped(table[position].to_numpy(), model.memory.sites)
    write_table(export, table.round(dict.fromkeys(model.outputs, 4)))
    write_text(page, _page(model, table).html())
    return [page, export]


def _refuse_swapped(points: np.ndarray, sites: np.ndarray) -> None:
    if not len(points):
        raise InputError("No row of the grid has both x and y.")

    def distance(places: np.ndarray) -> float:
        return float(np.linalg.norm(places - places.clip(points.min(axis=0), points.max(axis=0)), axis=1).min())

    if len(sites) and distance(sites[:, ::-1]) < distance(sites) / 10:
        raise InputError("x and y seem swapped: the grid lies on the model's sites only with the two exchanged.")


def _page(model: Model, table: pd.DataFrame) -> Page:
    recipe, raster = model.recipe, _Raster(model, table)
    about = [
        f"{len(table):,} points, predicted by '{model.memory.winner}'. Dots mark the sites that it learned from.",
        f"Grey masks the {1 - table['in_domain'].mean():.1%} of points that are unlike any it learned from, or "
        "could not be scored. Nothing is known about those.",
    ]
    sections = [Section("About these maps", about)]
    for name, target in recipe.targets.items():
        width = with_unit(f"width of the {recipe.coverage:.0%} interval", target.unit)
        widths = table[f"{name}_hi"] - table[f"{name}_lo"]
        figures = [
            raster.draw(table[f"{name}_pred"], with_unit(name, target.unit), colorscale="Viridis"),
            raster.draw(widths, f"Uncertainty: {width}", colorscale="Purples", zmin=0, zmax=widths.max()),
        ]
        sentences = []
        if chance := target.chance:
            event = f"{name} is {'below' if chance.above is None else 'above'} {chance.threshold} {target.unit}"
            values = table[f"{name}_chance_{chance.name}"]
            figures.append(raster.draw(values, f"Chance that {event}", colorscale="YlOrRd", zmin=0, zmax=1))
            sentences.append("A low chance clears no area. It rests on few sites, and replaces no test on the spot.")
        sections.append(Section(name, sentences, figures=figures))
    return Page(f"{recipe.title or recipe.name}: maps", sections, [SIMULATED] if model.memory.is_simulated else [])


class _Raster:
    """Points averaged into cells, so that a million of them make a small page."""

    def __init__(self, model: Model, table: pd.DataFrame) -> None:
        self._gauge, points = model, table[model.recipe.position].to_numpy()
        corner, extent = points.min(axis=0), np.ptp(points, axis=0)
        cell = max(1.5 * np.sqrt(extent.prod() / len(points)), extent.max() / _MOST_CELLS_ACROSS) or 1.0
        column, row = ((points - corner) // cell).astype(int).T
        self._shape = row.max() + 1, column.max() + 1
        self._cell = np.ravel_multi_index((row, column), self._shape)
        self._axes = {"x0": corner[0] + cell / 2, "dx": cell, "y0": corner[1] + cell / 2, "dy": cell}
        self._is_inside = table["in_domain"].to_numpy()
        self._is_masked = self._mean(self._is_inside.astype(float)) <= 0.5

    def draw(self, values: pd.Series, title: str, **colours: object) -> go.Figure:
        recipe, memory = self._gauge.recipe, self._gauge.memory
        cells = np.where(self._is_masked, np.nan, self._mean(np.where(self._is_inside, values, np.nan)))
        mask = np.where(self._is_masked, 1, np.nan).astype("float32")
        dots = {"color": "white", "size": 8, "line": {"color": "black", "width": 1.5}}
        traces = [
            go.Heatmap(z=cells.astype("float32"), hoverongaps=False, **self._axes, **colours),
            go.Heatmap(z=mask, colorscale=[_MASK, _MASK], showscale=False, hoverinfo="skip", **self._axes),
            go.Scatter(
                x=memory.sites[:, 0],
                y=memory.sites[:, 1],
                text=[plain(name) for name in memory.groups],
                mode="markers+text",
                textposition="top center",
                textfont={"size": 10, "shadow": "auto"},
                marker=dots,
            ),
        ]
        x, y = (with_unit(name, recipe.columns[name].unit) for name in recipe.position)
        axes: dict[str, Any] = {"yaxis_scaleanchor": "x", "xaxis_tickformat": "d", "yaxis_tickformat": "d"}
        return canvas(title, x, y, traces, height=430, showlegend=False, **axes)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        means = pd.Series(values).groupby(self._cell).mean()
        return means.reindex(range(self._shape[0] * self._shape[1])).to_numpy().reshape(self._shape)

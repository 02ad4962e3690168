"""Charts of how the candidates did."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.metrics import relative_rmse
from softgauge.report.canvas import BLUE, GREY, ORANGE, PALE_GREEN, RED, band, canvas, plain, retitle, with_unit
from softgauge.schemas.columns import Target
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.folds import thinned

_MOST_POINTS = 1_500
_MOST_IN_ORDER = 400


def fold_by_fold(evaluation: Evaluation) -> go.Figure:
    fold, choice = evaluation.folds[0], evaluation.choices[0]
    y, ends = evaluation.data.y[fold.validated], np.cumsum([len(inner.test) for inner in fold.inner])[:-1]
    errors = {name: np.split(y - tuned.validated, ends) for name, tuned in evaluation.tuned[0].items()}
    lines = [
        go.Scatter(
            x=np.arange(len(folds)) + 1,
            y=list(map(relative_rmse, folds, errors[choice.baseline])),
            name=plain(name),
            line_width=4 if name == choice.winner else 1.5,
        )
        for name, folds in errors.items()
    ]
    title = "Fold by fold: what the choice was made on"
    return canvas(title, "fold", "RMSE as a share of the naive rule's", lines, wide=True, xaxis_dtick=1)


class TargetCharts:
    """One target's held-out rows."""

    def __init__(self, evaluation: Evaluation, name: str) -> None:
        self.evaluation, self.name, self.target = evaluation, name, evaluation.data.recipe.targets[name]
        self.at = at = list(evaluation.data.recipe.targets).index(name)
        self.measured = evaluation.held_out.nearest(evaluation.predicted)[:, at]
        self.predicted = evaluation.predicted[:, at]

    def histogram(self) -> go.Figure:
        naive = self.evaluation.naive[:, self.at]
        errors = {"naive rule": self.measured - naive, "winner": self.measured - self.predicted}
        reach = max(np.nanquantile(np.abs(e), 0.995) for e in errors.values()) or 1
        edges = np.linspace(-reach, reach, 42)
        middles = edges[:-1] + np.diff(edges) / 2
        bars = [
            go.Bar(x=middles, y=np.histogram(e.clip(-reach, reach), edges)[0], name=name, marker_color=c, opacity=0.65)
            for (name, e), c in zip(errors.items(), (GREY, BLUE), strict=True)
        ]
        x = with_unit("measured − predicted", self.target.unit)
        return canvas(f"Errors of {self.name}", x, "rows", bars, barmode="overlay", bargap=0.05)

    def against_measured(self) -> go.Figure:
        rows = thinned(np.flatnonzero(np.isfinite(self.measured)), _MOST_POINTS)
        ends = [self.measured[rows].min(), self.measured[rows].max()]
        traces = [
            go.Scatter(x=ends, y=ends, mode="lines", line_color=GREY),
            go.Scatter(x=self.measured[rows], y=self.predicted[rows], mode="markers", marker_color=BLUE, opacity=0.55),
        ]
        x, y = (with_unit(axis, self.target.unit) for axis in ("measured", "predicted"))
        return canvas(f"{self.name}: predicted against measured", x, y, traces, showlegend=False)

    def in_order(self) -> go.Figure:
        """The latest held-out rows, as deviations where the target has a reference."""
        held_out, target = self.evaluation.held_out, self.target
        recipe = self.evaluation.data.recipe.changed(coverage=self.evaluation.coverage)
        rows = np.arange(len(held_out))
        if series := recipe.named("series"):
            totals = pd.Series(self.measured != 0).groupby(held_out.labels[series].array, sort=False).sum()
            rows = rows[held_out.labels[series] == totals.idxmax()]
        title = f"{self.name} in order" + (f", for the {series} needed most often, {totals.idxmax()}" if series else "")
        groups = held_out.groups if recipe.split.kind == "group" else None
        rows = thinned(rows, _MOST_IN_ORDER, latest=groups is None)
        rows = rows if groups is None else rows[np.argsort(groups[rows], kind="stable")]
        time = recipe.named("time") if recipe.split.kind == "time" else None
        x = held_out.labels[time].iloc[rows] if time else np.arange(len(rows)) + 1
        offset = held_out.inputs.offset[rows, self.at]
        low, high = (edge[rows, self.at] - offset for edge in self.evaluation.interval)
        measured, predicted = self.measured[rows] - offset, self.predicted[rows] - offset
        figure = run_chart(x, measured, predicted, low, high, recipe, target)
        for tolerance in target.tolerance if target.reference and target.chance else []:
            style = {"fillcolor": PALE_GREEN, "line_width": 0, "layer": "below", "showlegend": True}
            figure.add_hrect(-tolerance, tolerance, name=plain(f"{target.reference} ±{tolerance:g}"), **style)
        along = time or "held-out row"
        if groups is not None:
            middles = pd.Series(x).groupby(groups[rows]).mean()
            figure.update_xaxes(tickvals=middles, ticktext=list(map(plain, middles.index)))
            along = f"held-out rows, by {recipe.named('group')}"
        what = with_unit(f"deviation from {target.reference}" if target.reference else self.name, target.unit)
        return retitle(figure, title, along, what)


def answers_chart(
    x: pd.Series | None, rows: pd.DataFrame, answers: pd.DataFrame, name: str, recipe: Recipe
) -> go.Figure:
    """A stored model's answers for one target, over time or else by row."""
    target = recipe.targets[name]
    predicted, low, high = (answers[f"{name}_{part}"] for part in ("pred", "lo", "hi"))
    figure = run_chart(rows.index if x is None else x, rows.get(name), predicted, low, high, recipe, target)
    return retitle(figure, "", "row" if x is None else str(x.name), with_unit(name, target.unit))


def run_chart(x: Any, measured: Any, predicted: Any, low: Any, high: Any, recipe: Recipe, target: Target) -> go.Figure:
    traces = [
        *band(x, low, high, f"{recipe.coverage:.0%} interval"),
        go.Scatter(x=x, y=predicted, name="predicted", mode="lines", line={"color": BLUE, "width": 1.3}),
        go.Scatter(x=x, y=measured, name="measured", mode="markers", marker={"color": ORANGE, "size": 5}),
    ]
    figure = canvas("", "", "", traces, wide=True)
    for limit in target.control_limits or []:
        figure.add_hline(limit, line={"color": RED, "dash": "dash", "width": 1}, annotation_text="control limit")
    return figure

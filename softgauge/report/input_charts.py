"""Charts about the inputs."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from softgauge.report.canvas import BLUE, GREY, canvas, plain
from softgauge.statistics.diagnosis import Diagnosis

_MOST_COMPONENTS = 30
_MOST_COLUMNS = 60
_MOST_BARS = 12


def scree(diagnosis: Diagnosis) -> go.Figure:
    table = diagnosis.component_table().head(_MOST_COMPONENTS)
    bars = go.Bar(x=table["component"], y=table["eigenvalue"], marker_color=np.where(table["kept"], BLUE, GREY))
    figure = canvas("Scree: kept components in blue", "component", "eigenvalue", [bars])
    return figure.add_hline(1, line_dash="dot", line_color=GREY)


def adequacy(diagnosis: Diagnosis) -> go.Figure:
    return ranked_bars(diagnosis.kmo.per_column.nsmallest(_MOST_BARS), "The columns with the lowest KMO", "KMO")


def loadings(diagnosis: Diagnosis) -> go.Figure:
    values = diagnosis.components.loadings[:_MOST_COLUMNS, : min(diagnosis.kept, _MOST_COMPONENTS)]
    heat = go.Heatmap(
        z=values.T.round(2),
        x=[plain(name) for name in diagnosis.columns[:_MOST_COLUMNS]],
        y=np.arange(values.shape[1]) + 1,
        zmin=-1,
        zmax=1,
        colorscale="RdBu",
    )
    layout = {"height": 300 + 16 * values.shape[1], "xaxis_type": "category", "xaxis_dtick": 1, "yaxis_dtick": 1}
    return canvas("Loadings on the kept components", "", "component", [heat], wide=True, **layout)


def importance(values: pd.Series, title: str, measure: str) -> go.Figure:
    return ranked_bars(values.nlargest(_MOST_BARS), title, measure)


def ranked_bars(values: pd.Series, title: str, measure: str) -> go.Figure:
    bars = go.Bar(x=values, y=[plain(name) for name in values.index], orientation="h")
    return canvas(title, measure, "", [bars], yaxis_autorange="reversed", yaxis_type="category")

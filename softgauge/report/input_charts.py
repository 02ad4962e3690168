"""Charts about the inputs."""

import numpy as np
import plotly.graph_objects as go

from softgauge.report.canvas import BLUE, GREY, canvas, plain
from softgauge.statistics.diagnosis import Diagnosis

_MOST_COMPONENTS = 30
_MOST_COLUMNS = 60


def scree(diagnosis: Diagnosis) -> go.Figure:
    table = diagnosis.component_table().head(_MOST_COMPONENTS)
    bars = go.Bar(x=table["component"], y=table["eigenvalue"], marker_color=np.where(table["kept"], BLUE, GREY))
    figure = canvas("Scree: kept components in blue", "component", "eigenvalue", [bars])
    return figure.add_hline(1, line_dash="dot", line_color=GREY)


def loadings(diagnosis: Diagnosis) -> go.Figure:
    values = diagnosis.components.loadings[:_MOST_COLUMNS, : min(diagnosis.kept, _MOST_COMPONENTS)]
    heat = go.Heatmap(
        z=values.round(2),
        x=np.arange(values.shape[1]) + 1,
        y=[plain(name) for name in diagnosis.columns[:_MOST_COLUMNS]],
        zmin=-1,
        zmax=1,
        colorscale="RdBu",
    )
    figure = canvas("Loadings on the kept components", "component", "", [heat], height=160 + 16 * len(values))
    return figure.update_yaxes(type="category", dtick=1, autorange="reversed").update_xaxes(type="category")

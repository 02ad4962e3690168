"""The look that all charts share."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

BLUE, ORANGE, GREY, RED = "#1f6fb5", "#d98e04", "#7b8794", "#c0392b"
PALE_BLUE, PALE_GREEN = "rgba(31, 111, 181, 0.16)", "rgba(46, 160, 67, 0.14)"
COLOURS = [BLUE, ORANGE, "#2e8b57", RED, "#7d5ba6", "#17a2b8", "#8c564b", "#d162a4", "#9aa800", GREY]


def plain(text: object) -> str:
    """Plotly reads tags in its texts, so users' names are escaped."""
    return escape(str(text), quote=False)


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit and unit not in name[-len(unit) - 2 :] else name


def canvas(title: str, x: str, y: str, traces: list[Any], wide: bool = False, **layout: Any) -> go.Figure:
    axis = {"title": {"standoff": 8}, "automargin": True, "gridcolor": "#e8ecf1", "zerolinecolor": "#c5ccd6"}
    shared = {
        "template": "none",
        "colorway": COLOURS,
        "height": 360,
        "font": {"family": 'system-ui, "Noto Sans CJK SC", "Microsoft YaHei", sans-serif'},
        "margin": {"l": 60, "r": 20, "t": 50, "b": 50},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": axis,
        "yaxis": axis,
        "meta": "wide" if wide else "",
    }
    return retitle(go.Figure(traces, shared), title, x, y).update_layout(**layout)


def retitle(figure: go.Figure, title: str, x: str, y: str) -> go.Figure:
    return figure.update_layout(title_text=plain(title), xaxis_title_text=plain(x), yaxis_title_text=plain(y))


def ranked_bars(values: pd.Series, title: str, measure: str) -> go.Figure:
    """Each name stands above its bar, where a narrow screen has room for it."""
    names, colours = list(map(plain, values.index)), np.where(values < 0, ORANGE, BLUE)
    bars = go.Bar(x=values, hovertext=names, hoverinfo="x+text", orientation="h", width=0.4, marker_color=colours)
    place = {"xref": "paper", "x": 0, "yshift": 17, "showarrow": False, "bgcolor": "white", "borderpad": 0}
    labels = [{"y": at, "text": name, **place} for at, name in enumerate(names)]
    figure = canvas(title, measure, "", [bars], height=90 + 42 * len(names), annotations=labels, margin_l=20)
    return figure.update_yaxes(visible=False, range=[len(names) - 0.6, -0.7])


def band(x: Any, low: Any, high: Any, name: str) -> list[go.Scatter]:
    edge = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    return [
        go.Scatter(x=x, y=low, showlegend=False, **edge),
        go.Scatter(x=x, y=high, fill="tonexty", fillcolor=PALE_BLUE, name=name, **edge),
    ]

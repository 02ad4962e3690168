"""The look that all charts share."""

from html import escape
from typing import Any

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
    axis = {"automargin": True, "gridcolor": "#e8ecf1", "zerolinecolor": "#c5ccd6"}
    shared = {
        "template": "none",
        "colorway": COLOURS,
        "height": 360,
        "font": {"family": 'system-ui, "Noto Sans CJK SC", "Microsoft YaHei", sans-serif'},
        "title": {"text": plain(title), "x": 0.01, "font": {"size": 15}},
        "margin": {"l": 60, "r": 20, "t": 50, "b": 50},
        "xaxis": {"title": {"text": plain(x), "standoff": 8}, **axis},
        "yaxis": {"title": {"text": plain(y), "standoff": 8}, **axis},
        "meta": "wide" if wide else "",
    }
    return go.Figure(traces, shared).update_layout(**layout)


def band(x: Any, low: Any, high: Any, name: str) -> list[go.Scatter]:
    edge = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    return [
        go.Scatter(x=x, y=low, showlegend=False, **edge),
        go.Scatter(x=x, y=high, fill="tonexty", fillcolor=PALE_BLUE, name=name, **edge),
    ]

"""The page beside an order sheet: service against cost, and the lines that matter most."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from softgauge.report.canvas import BLUE, GREY, ORANGE, RED, canvas
from softgauge.report.page import Page, Section

_LINES_SHOWN = 15
_MONEY = {"price": "{:,.8g}", "cost": "{:,.2f}"}


def order_page(
    table: pd.DataFrame,
    sentences: Sequence[str],
    curves: Mapping[str, np.ndarray],
    marks: Mapping[str, tuple[float, float]],
) -> Page:
    """A curve has a row of cost and service for each of its points."""
    lines = table[table["priority"].notna()].drop(columns=["expected", "note"])
    first, dearest = lines.sort_values("priority"), lines.sort_values("cost", ascending=False)
    return Page(
        "Order",
        [
            Section("What the money buys", sentences, figures=[_service_chart(curves, marks)]),
            Section("First to order", tables=[_shown(first)]),
            Section("Dearest lines", tables=[_shown(dearest)]),
        ],
    )


def _service_chart(curves: Mapping[str, np.ndarray], marks: Mapping[str, tuple[float, float]]) -> go.Figure:
    traces = [
        go.Scatter(x=points[:, 0], y=points[:, 1], mode="lines", name=name, line={"color": colour})
        for (name, points), colour in zip(curves.items(), (BLUE, GREY), strict=True)
    ]
    traces += [
        go.Scatter(x=[cost], y=[service], mode="markers", name=name, marker={"size": 11, "color": colour})
        for (name, (cost, service)), colour in zip(marks.items(), (ORANGE, RED), strict=False)
    ]
    figure = canvas("Service against cost", "cost of the order", "demand met from stock, expected", traces, wide=True)
    most = max(cost for cost, _ in marks.values())
    return figure.update_yaxes(tickformat=".0%").update_xaxes(range=[0, 1.25 * most] if most else None)


def _shown(lines: pd.DataFrame) -> pd.DataFrame:
    lines = lines.head(_LINES_SHOWN)
    money = {name: lines[name].map(form.format, na_action="ignore") for name, form in _MONEY.items()}
    return lines.assign(**money).astype(object).fillna("")

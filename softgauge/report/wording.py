"""Numbers and users' names as text."""

import re

import numpy as np


def figure_text(value: object) -> str:
    """A number to the digits that a reader can use, and anything else as it is."""
    if isinstance(value, dict):
        return ", ".join(f"{name} {figure_text(item)}" for name, item in value.items())
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return "undefined"
    return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"


def markdown_text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|#!~&:])", r"\\\1", " ".join(figure_text(value).split()))

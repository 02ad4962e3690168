"""Numbers and users' names as text."""

import re

import numpy as np

from softgauge.schemas.recipe import Recipe


def figure_text(value: object) -> str:
    """A number to the digits that a reader can use, and anything else as it is."""
    if isinstance(value, dict):
        return ", ".join(f"{name} {figure_text(item)}" for name, item in value.items())
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return "undefined"
    return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"


def amount(value: float, unit: str = "", sign: str = "") -> str:
    """To three digits, with its unit."""
    return "undefined" if np.isnan(value) else f"{float(f'{value:.3g}'):{sign},.12g} {unit}".rstrip()


def time_unit(recipe: Recipe, span: float) -> tuple[float, str]:
    """The size and the name of the unit that suits a span. Dates count in minutes."""
    if not (time := recipe.named("time")) or recipe.columns[time].type != "date":
        return 1, (recipe.columns[time].unit or f"units of {time}") if time else "rows"
    return (1 / 60, "s") if 0 < span < 2 else (1, "min") if span < 180 else (60, "h") if span < 4320 else (1440, "days")


def markdown_text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|#!~&:])", r"\\\1", " ".join(figure_text(value).split()))

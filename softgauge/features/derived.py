"""The features that come from earlier rows, whichever kind the recipe asks for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softgauge.features.demand import MIN_HISTORY, PATTERN, RULES, SEASON, SIZE, demand_features
from softgauge.features.lags import lag_features, lag_name, lag_sources
from softgauge.schemas.recipe import Recipe


def usable_features(recipe: Recipe) -> dict[str, list[bool]]:
    """Every column of X, and for each target whether models may use it. The others serve naive rules."""

    def for_all(is_usable: bool) -> list[bool]:
        return [is_usable] * len(recipe.targets)

    usable = {name: [recipe.is_known(name, target) for target in recipe.targets] for name in recipe.inputs}
    usable |= {name: for_all(False) for name in recipe.position}
    if recipe.lags:
        usable |= {name: usable[source] if source else for_all(True) for name, source in lag_sources(recipe).items()}
    if recipe.demand:
        usable |= {name: for_all(recipe.demand.history) for name in [*PATTERN, SEASON]}
        usable |= {name: for_all(False) for name in [SIZE, *RULES.values()]}
    return usable


def derive(values: Mapping[str, Any], recipe: Recipe, rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The derived features, and which rows have enough history for them."""
    if recipe.lags:
        return lag_features(values, recipe, rows)
    return demand_features(values, recipe, rows) if recipe.demand else ({}, np.ones(rows, dtype=bool))


def history_needed(recipe: Recipe) -> str:
    if recipe.lags:
        return f"the lags need {recipe.lags.depth} earlier rows with {' and '.join(recipe.targets)} measured"
    return f"a forecast needs {MIN_HISTORY} earlier months"


def rule_columns(rule: str, target: str, recipe: Recipe) -> list[str]:
    """The columns of X that a naive rule reads."""
    by_rule = {"previous": [lag_name(target, 1)], "spatial": recipe.position}
    return [RULES[rule]] if rule in RULES else by_rule.get(rule, [])

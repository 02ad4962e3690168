"""Picking the baseline and the winner from out-of-fold errors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from softgauge.evaluation.metrics import relative_rmse
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.rmse import rmse

_CONFIDENCE = 0.95
_LEAST_GAIN = 0.01
_LUCK = 0.75  # over the root of the rows: about what the best of several models gains on pure noise
_BLOCKS = 20


@dataclass(frozen=True)
class Choice:
    winner: str
    baseline: str
    relative: dict[str, float]  # each candidate's RMSE as a share of the baseline's


def choose(errors: Mapping[str, np.ndarray], groups: np.ndarray | None, recipe: Recipe) -> Choice:
    """The best of many models beats the baseline by luck half the time, so it must do so clearly.

    For the same reason, a single model must beat the blend clearly. Ties go to the one listed first.
    """
    naive = [name for name in errors if recipe.candidates[name].is_naive]
    baseline = min(naive, key=lambda name: round(relative_rmse(errors[name], errors[naive[0]]), 9))
    relative = {name: round(relative_rmse(errors[name], errors[baseline]), 9) for name in errors}
    ranked = sorted((name for name in errors if name not in naive), key=relative.__getitem__)
    blend = next((name for name in ranked if recipe.candidates[name].model == "auto"), None)
    if blend and not is_clearly_better(errors[ranked[0]], errors[blend], groups):
        ranked = [blend, ranked[0]]
    else:
        ranked = ranked[:1]
    winner = next((name for name in ranked if is_clearly_better(errors[name], errors[baseline], groups)), baseline)
    return Choice(winner, baseline, relative)


def is_clearly_better(errors: np.ndarray, rival_errors: np.ndarray, groups: np.ndarray | None) -> bool:
    """A one-sided paired t-test on the squared error of 20 runs of rows, or on the RMSE of each group.

    Groups are few and unlike, and on squares the worst of them would drown out the rest.
    """
    if relative_rmse(errors, rival_errors) > 1 - max(_LEAST_GAIN, _LUCK / np.sqrt(len(errors))):
        return False
    blocks = np.arange(len(errors)) * _BLOCKS // len(errors) if groups is None else groups
    members = pd.Series(blocks).groupby(blocks).indices.values()
    scale, power = rmse(rival_errors) + 1e-12, 2 if groups is None else 1
    ours, theirs = (np.array([(rmse(e[rows]) / scale) ** power for rows in members]) for e in (errors, rival_errors))
    gains = pd.DataFrame(theirs - ours).mean(axis=1).dropna()  # a block may lack a target
    if len(gains) < 2:
        return True
    return bool(gains.mean() > stdtrit(len(gains) - 1, _CONFIDENCE) * gains.std(ddof=1) / len(gains) ** 0.5)

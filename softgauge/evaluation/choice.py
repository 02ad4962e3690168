"""Picking the baseline and the winner from out-of-fold errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from softgauge.evaluation.metrics import relative_rmse
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.rmse import rmse
from softgauge.statistics.sequences import memory

_CONFIDENCE = 0.95
_LEAST_GAIN = 0.01
_LUCK = 0.75  # over the root of the rows: about what the best of several models gains on pure noise
_BLOCKS = 20


@dataclass(frozen=True)
class Choice:
    winner: str
    baseline: str
    relative: dict[str, float]  # each candidate's RMSE as a share of the baseline's
    has_skill: bool = True


def choose(errors: Mapping[str, np.ndarray], groups: np.ndarray | None, recipe: Recipe) -> Choice:
    """The best of many models beats the baseline by luck half the time, so it must do so clearly.

    For the same reason, a single model must clearly beat the blend, or the tracker, which is one too. Ties go to the
    one listed first. Over a log, the tracker is kept unless it is clearly worse, since it alone goes on learning.
    """
    naive = [name for name in errors if recipe.candidates[name].is_naive]
    baseline = min(naive, key=lambda name: round(relative_rmse(errors[name], errors[naive[0]]), 9))
    relative = {name: round(relative_rmse(errors[name], errors[baseline]), 9) for name in errors}
    ranked = sorted((name for name in errors if name not in naive), key=relative.__getitem__)
    blend = next((name for name in ranked if recipe.candidates[name].model in ("auto", "tracker")), None)
    if blend and not is_clearly_better(errors[ranked[0]], errors[blend], groups):
        ranked = [blend, ranked[0]]
    else:
        ranked = ranked[:1]
    has_skill = _has_skill_in_time if recipe.split.kind == "time" else partial(is_clearly_better, groups=groups)
    for name in ranked:
        # With no tag to go by, a tracker filters the results. That is a better rule, and needs no proof of skill.
        is_filter = recipe.candidates[name].model == "tracker" and _gains_enough(
            errors[name], errors[baseline], _LUCK / 3
        )
        if is_filter or has_skill(errors[name], errors[baseline]):
            return Choice(name, baseline, relative)
    for name in errors if recipe.join and recipe.join.by == "time" else []:
        if recipe.candidates[name].model == "tracker" and not is_clearly_worse(errors[name], errors[baseline], None):
            return Choice(name, baseline, relative, has_skill=False)
    return Choice(baseline, baseline, relative, has_skill=False)


def is_clearly_better(errors: np.ndarray, rival_errors: np.ndarray, groups: np.ndarray | None) -> bool:
    """A one-sided paired t-test on the squared error of 20 runs of rows, or on the RMSE of each group.

    Groups are few and unlike, and on squares the worst of them would drown out the rest.
    """
    return _gains_enough(errors, rival_errors) and _is_significant(errors, rival_errors, groups)


def is_clearly_worse(errors: np.ndarray, rival_errors: np.ndarray, groups: np.ndarray | None) -> bool:
    """By a tenth and significantly, or by so much that no test is needed."""
    ratio = relative_rmse(errors, rival_errors)
    return ratio > 1.5 or (ratio > 1.1 and _is_significant(rival_errors, errors, groups))


def _has_skill_in_time(errors: np.ndarray, rival_errors: np.ndarray) -> bool:
    """Errors that linger are few in truth, so two things that drift can go together for a whole fold by luck.

    So the gain must be large for the errors' effective number. Or else the model must follow the target from one
    row to the next: it must still win once the part of each error that the one before foretells is taken out.
    """
    if not _gains_enough(errors, rival_errors):
        return False
    lingering = np.array([max(0, memory(column)) for column in rival_errors.T])
    effective_rows = len(errors) * np.mean((1 - lingering) / (1 + lingering)) + 1e-9
    if relative_rmse(errors, rival_errors) <= 1 - 2 * _LUCK / np.sqrt(effective_rows):
        return _is_significant(errors, rival_errors, None)
    ours, theirs = (own[1:] - lingering * own[:-1] for own in (errors, rival_errors))
    return _is_significant(ours, theirs, None)


def _gains_enough(errors: np.ndarray, rival_errors: np.ndarray, luck: float = _LUCK) -> bool:
    return relative_rmse(errors, rival_errors) <= 1 - max(_LEAST_GAIN, luck / np.sqrt(len(errors)))


def _is_significant(errors: np.ndarray, rival_errors: np.ndarray, groups: np.ndarray | None) -> bool:
    blocks = np.arange(len(errors)) * _BLOCKS // len(errors) if groups is None else groups
    scale, power = rmse(rival_errors) + 1e-12, 2 if groups is None else 1
    ours, theirs = (
        pd.DataFrame((e / scale) ** 2).groupby(blocks).mean() ** (power / 2) for e in (errors, rival_errors)
    )
    gains = (theirs - ours).mean(axis=1).dropna()  # a block may lack a target
    if len(gains) < 2:
        return True
    return bool(gains.mean() > stdtrit(len(gains) - 1, _CONFIDENCE) * gains.std(ddof=1) / len(gains) ** 0.5)

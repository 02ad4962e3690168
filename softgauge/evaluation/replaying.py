"""Training the candidates that follow a plant through time, and scoring them by the replay that `predict` runs."""

import numpy as np

from softgauge.dynamics.practice import BiasedPLS
from softgauge.dynamics.samples import Samples
from softgauge.dynamics.shapes import Limits
from softgauge.dynamics.training import train_trackers
from softgauge.evaluation.signs import apart_from_signed
from softgauge.evaluation.splits import Fold
from softgauge.features.dataset import Dataset
from softgauge.model.predictor import TargetLimits
from softgauge.model.replayer import Replayer
from softgauge.schemas.errors import InputError

FEWEST_SAMPLES = 4


def fit_replayer(data: Dataset, rows: np.ndarray, name: str) -> Replayer:
    recipe, limits = data.recipe, TargetLimits.of(data.recipe, data.y[rows])
    targets = [samples_of(data, rows, at) for at in range(len(recipe.targets))]
    if recipe.candidates[name].model == "tracker":
        left, signed = zip(*map(apart_from_signed, targets), strict=True)
        return Replayer(train_trackers(left, signed, recipe.coverage), limits)
    return Replayer([BiasedPLS.train(samples, recipe.coverage) for samples in targets], limits)


def validate_replayer(data: Dataset, fold: Fold, name: str) -> np.ndarray:
    """The estimates of the validated rows. It learns as it goes, so it is trained for the first and the middle fold."""
    middle, estimates = len(fold.inner) // 2, []
    for inner in filter(None, (fold.inner[:middle], fold.inner[middle:])):
        rows = np.concatenate([own.test for own in inner])
        if np.isfinite(data.y[inner[0].train]).sum(axis=0).min() < FEWEST_SAMPLES:
            estimates.append(np.full(data.y[rows].shape, np.nan))
        else:
            estimates.append(fit_replayer(data, inner[0].train, name).replay(data.inputs[rows]).predicted)
    return np.vstack(estimates)


def samples_of(data: Dataset, rows: np.ndarray, target: int) -> Samples:
    recipe, moments = data.recipe, data.inputs.moments
    assert moments
    rows, name = data.measured(rows[moments.line[rows] >= 0], [target]), list(recipe.targets)[target]
    if len(rows) < FEWEST_SAMPLES:
        raise InputError(
            f"Too few measurements of '{name}' come before the held-out rows. Give it a recipe of its own."
        )
    tags = {at: tag for at, tag in enumerate(data.features.tags(recipe)) if recipe.is_known(tag, name)}
    stated = {at: Limits(recipe.columns[tag].delays, recipe.columns[tag].windows) for at, tag in tags.items()}
    signs = {at: recipe.columns[tag].sign_for(name) for at, tag in tags.items()}
    return Samples.of(target, moments[rows], data.learned[rows, target], tags, stated, signs)

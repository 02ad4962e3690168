"""`--as-published`: a paper's own way to score, which lets test rows into the model."""

from dataclasses import replace
from functools import partial

import numpy as np

from softgauge.estimators.reduction import Preparation, scores
from softgauge.evaluation.splits import Fold, Procedure, outer_folds
from softgauge.features.dataset import Dataset
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.search.groups import pick_test_group


def published_recipe(recipe: Recipe) -> Recipe:
    """The paper's split, all inputs for every target, and no demand history."""
    if not recipe.published:
        raise InputError(f"The recipe '{recipe.name}' has no [published] section to run as published.")
    return recipe.changed(
        split=recipe.published.split,
        targets={name: target.model_copy(update={"predicted": None}) for name, target in recipe.targets.items()},
        demand=recipe.demand and recipe.demand.model_copy(update={"history": False}),
    )


def _published_folds(data: Dataset) -> list[Fold]:
    """Scaling and PCA see all rows."""
    folds, everything = outer_folds(data), np.arange(len(data))
    if data.recipe.published and data.recipe.published.steering:
        folds = [_searched_fold(data, data.recipe.published.steering)]
    return [
        replace(fold, prepared_on=everything, inner=[replace(inner, prepared_on=everything) for inner in fold.inner])
        for fold in folds
    ]


def _searched_fold(data: Dataset, steering: float) -> Fold:
    """A genetic search picks the test group, and a share of that group's rows steers the tuning."""
    targets, groups, seed = list(range(data.y.shape[1])), np.asarray(data.groups), data.recipe.seed
    complete = data.measured(np.arange(len(data)), targets)
    X, y = data.inputs.X[complete][:, data.features.columns_for(targets)], data.y[complete]
    components = Preparation.of(X, reduce=partial(scores, variance=0.95)).transform(X)
    trained_on, tested = pick_test_group(components, y / (y.std(axis=0) + 1e-12), groups[complete], seed)
    train = np.flatnonzero(np.isin(groups, trained_on))
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(groups == tested))
    steer, test = map(np.sort, np.split(rows, [max(1, int(steering * len(rows)))]))
    if not len(test):
        raise InputError("As published, each group needs several rows: some steer the tuning, and the rest test.")
    return Fold(train, test, [Fold(train, steer)])


AS_PUBLISHED = Procedure(
    "as-published",
    _published_folds,
    warning="As published: the paper's own protocol lets test rows and later values into the model, so these "
    "figures flatter it. No model is registered.",
)

"""A model as one skops file, which opens without running any code from it."""

import json
import zipfile
from dataclasses import fields
from pathlib import Path

import skops.io
from skops.io.exceptions import UntrustedTypesFoundException

from softgauge.model.gauge import Gauge
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe

FORMAT = 1

# Stored models name these types. One that moves or changes its fields needs a new format and a migration.
TRUSTED = [
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
    "softgauge.estimators.auto.blend.Blend",
    "softgauge.estimators.auto.blend.Committee",
    "softgauge.estimators.auto.gaussian_process.GaussianProcess",
    "softgauge.estimators.auto.learners.Line",
    "softgauge.estimators.auto.learners.Trees",
    "softgauge.estimators.auto.networks.Networks",
    "softgauge.estimators.auto.views.InputViews",
    "softgauge.estimators.auto.views.TargetViews",
    "softgauge.estimators.boosting.Boosting",
    "softgauge.estimators.elm.ELMRegressor",
    "softgauge.estimators.lssvr.LSSVR",
    "softgauge.estimators.lssvr.SparseRobustLSSVR",
    "softgauge.estimators.rules.ColumnRule",
    "softgauge.estimators.rules.SpatialRule",
    "softgauge.estimators.reduction.Preparation",
    "softgauge.estimators.trees.TreeAverage",
    "softgauge.features.dataset.Features",
    "softgauge.model.domain.Domain",
    "softgauge.model.errors.ErrorSpread",
    "softgauge.model.gauge.Memory",
    "softgauge.model.predictor.Adapter",
    "softgauge.model.predictor.Bounds",
    "softgauge.model.predictor.Head",
    "softgauge.model.predictor.Predictor",
    "softgauge.statistics.standard.Standardiser",
]


def save_gauge(gauge: Gauge, path: Path) -> None:
    parts = {field.name: getattr(gauge, field.name) for field in fields(gauge)}
    stored = parts | {"format": FORMAT, "recipe": json.dumps(gauge.recipe.model_dump())}
    skops.io.dump(stored, path, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def load_gauge(content: bytes) -> Gauge:
    try:
        stored = skops.io.loads(content, trusted=TRUSTED)
    except UntrustedTypesFoundException as error:
        raise InputError(f"The model holds types that this softgauge does not store. {error}") from None
    if (found := stored.pop("format", None)) != FORMAT:
        raise InputError(f"The model has format {found}, and this softgauge reads {FORMAT}. Upgrade it.")
    return Gauge(**stored | {"recipe": Recipe.model_validate(json.loads(stored["recipe"]))})

"""Making a model obey the signs that a recipe states.

Those inputs act through a part of their own, which can only rise or only fall. The model learns what that part
leaves, and never sees them. So the sign holds for every kind of model, and in every row.
"""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeCV

from softgauge.dynamics.cleaning import settled, without_wrong_results
from softgauge.dynamics.responses import Responses, signed_gains
from softgauge.dynamics.samples import Samples
from softgauge.dynamics.views import Past, Signed
from softgauge.features.dataset import Dataset
from softgauge.features.ramps import Ramps
from softgauge.statistics.standard import Standardiser


def fit_ramps(data: Dataset, rows: np.ndarray, targets: list[int]) -> Ramps | None:
    if not any(column.gain for column in data.recipe.columns.values()):
        return None
    recipe, features, X = data.recipe, data.features, data.inputs.X[rows]
    names, usable = [list(recipe.targets)[at] for at in targets], features.columns_for(targets)
    stated = {tag: [recipe.columns[tag].sign_for(name) for name in names] for tag in recipe.number_inputs}
    columns = np.array([at for at in usable if any(stated.get(features.names[at], ()))], dtype=int)
    if not len(columns):
        return None
    tags, usual = [features.names[at] for at in columns], Standardiser.of(X[:, columns]).median
    knots = np.quantile(np.where(np.isnan(X[:, columns]), usual, X[:, columns]), [1 / 3, 2 / 3], axis=0)
    ramps = Ramps(columns, usual, knots, np.empty(0), np.array([tag in tags for tag in features.origins(recipe)]))
    pieces, y, others = ramps.pieces(X), data.learned[rows][:, targets], ramps.without(X)[:, usable]
    others, sizes = Standardiser.of(others).apply(others), np.where(np.ptp(pieces, axis=0), pieces.std(axis=0), np.inf)
    both = np.hstack([pieces / sizes, y])
    left = both - RidgeCV(np.logspace(-2, 4, 13), alpha_per_target=True).fit(others, both).predict(others)
    Z, signs = left[:, : pieces.shape[1]], np.tile(np.array([stated[tag] for tag in tags]).T, 3)
    slopes = [signed_gains(Z, own, sign) / sizes for own, sign in zip(left[:, len(sizes) :].T, signs, strict=True)]
    return replace(ramps, slopes=np.column_stack(slopes))


def apart_from_signed(samples: Samples) -> tuple[Samples, Signed | None]:
    """The samples with what the signed tags leave of each value. An infinite spread hides those tags."""
    if not samples.signs.any():
        return samples, None
    sound = without_wrong_results(settled(samples))
    found = Responses.in_time(sound)
    own = [at for at, effect in enumerate(found.effects) if samples.signs[effect.tag]]
    past = Past(samples.tags, samples.backs, [found.effects[at] for at in own], np.zeros(1))
    signed = Signed(past, found.gains[own] * sound.values.std())
    tags = replace(samples.tags, spread=np.where(samples.signs, np.inf, samples.tags.spread))
    return replace(sound, tags=tags, values=sound.values - sound.gather(signed.at)), signed

"""Which tags drive a target, by how much and how soon, and whether their gains can be trusted."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from softgauge.dynamics.samples import Samples
from softgauge.dynamics.shapes import shown_by
from softgauge.evaluation.equations import Identified
from softgauge.features.dataset import Dataset
from softgauge.features.timeline import Line
from softgauge.model.insight import Driver
from softgauge.model.predictor import Predictor
from softgauge.statistics.folds import thinned

_MOST_DRIVERS = 24
_CLEAR_EVIDENCE = 1.5  # as a logarithm of a Bayes factor
_LIKELY, _CLEAR, _CLEAR_FEEDBACK = 2, 3, 4  # standard errors
_PARTS = 4
_TOGETHER = 0.9
_CURVE_POINTS, _CURVE_ROWS, _PROBED_ROWS = 9, 40, 6_000
_UNSTEADY = "its gain is not steady: it has not the same sign in all parts of the data"
_STEERED = "it seems to be moved in answer to {}, by a controller or by hand, and that can reverse the gain in a log"


def drivers_in_time(found: Identified) -> list[Driver]:
    """A tag's effects are added up, each with all its shapes averaged by their chance."""
    responses, samples, scale = found.responses, found.samples, found.values.std()
    assert samples
    clear = {tag for tag, evidence in responses.evidence.items() if evidence > _CLEAR_EVIDENCE}
    backs, weights, step = samples.backs, np.zeros((len(found.tags), len(samples.backs))), samples.tags.step
    for effect, gain in zip(responses.effects, responses.gains, strict=True):
        weights[effect.tag] += gain * effect.weights
    tags = [tag for tag in range(len(weights)) if abs(weights[tag] @ backs) > 1e-9]
    gains = weights[tags] @ backs
    Z = np.einsum("sbt,tb->st", responses.sums[:, :, tags], weights[tags] / gains[:, None])
    in_order = np.argsort(np.concatenate([block.rows for block in samples.blocks]))
    white, y = responses.whiten(Z)[in_order], responses.whiten(responses.y)[in_order]
    _, errors, is_steady = _steadiness(white, y, gains, np.arange(len(y)))
    is_steered, drivers = _is_steered(samples, y - white @ gains), []
    for at, tag in enumerate(tags):
        name, unit = found.tags[tag], scale / found.spread[tag]
        if tag in clear and abs(gains[at]) > _CLEAR * errors[at] and found.data.recipe.columns[name].type == "number":
            shares, times = shown_by(weights[tag], backs) / gains[at], step * (backs - 0.5).clip(0)
            middle, end = np.interp([0.5, 0.9], np.maximum.accumulate(shares), backs)
            levels = np.linspace(*found.ends(tag), _CURVE_POINTS)
            bend = sum(term.curve for term in found.equation.terms if term.tag == name)
            changes = (gains[at] * unit + bend * (levels - found.mean[tag])) * (levels - found.mean[tag])
            shown = times.searchsorted(2 * step * end + step) + 1
            doubt = _STEERED.format(found.equation.target) * bool(is_steered[tag] and not responses.signs[tag])
            drivers.append(
                Driver(
                    name,
                    **_ranged(gains[at] * unit, errors[at] * unit),
                    effect=abs(gains[at]) * scale * Z[:, at].std(),
                    spread=found.spread[tag],
                    delay=step * max(0, middle - 0.5),
                    settling=step * max(0, end - 0.5),
                    curve=np.array([levels, changes]),
                    response=np.array([times, shares])[:, :shown],
                    together=_together(responses.sums[:, 1], tag, found.tags),
                    doubt=doubt or _UNSTEADY * (not is_steady[at]),
                )
            )
    return _strongest(drivers)


def drivers_of_predictor(predictor: Predictor, data: Dataset, target: int, rmse: float) -> list[Driver]:
    """A gain is the model's own mean slope. A tag is listed if it moves the model by more than noise could teach it."""
    recipe, names, name = data.recipe, data.features.names, list(data.recipe.targets)[target]
    rows = data[thinned(data.measured(np.arange(len(data)), [target]), _PROBED_ROWS)]
    tags = [tag for tag in recipe.number_inputs if recipe.is_known(tag, name)]
    X = np.ma.masked_invalid(rows.inputs.X[:, [names.index(tag) for tag in tags]])
    means, spreads = X.mean(axis=0).filled(0), X.std(axis=0).filled(0)
    if not (moving := np.flatnonzero(spreads > 1e-9 * np.abs(means))).size:
        return []
    standard, tags, spreads = (
        ((X - means) / np.where(spreads, spreads, 1)).filled(0)[:, moving],
        [tags[at] for at in moving],
        spreads[moving],
    )
    probe = partial(_moved, predictor, rows, target)
    some = thinned(np.arange(len(rows)), int(np.clip(_PROBED_ROWS // len(tags) // 2, 2, 200)))
    down, up = probe(some, tags, spreads[:, None, None] * np.array([[-0.5], [0.5]])).transpose(1, 0, 2)
    gains, effects = (
        np.nan_to_num(np.nanmean(up - down, axis=1)),
        np.nan_to_num(np.sqrt(np.nanmean((up - down) ** 2, axis=1))),
    )
    units = len(np.unique(rows.samples if rows.groups is None or recipe.split.kind != "group" else rows.groups))
    least = 2.2 * np.nan_to_num(rmse) / (units * len(rows)) ** 0.25 + 1e-12  # a group's rows count for more than one
    listed = np.flatnonzero(effects > least)
    listed = listed[np.argsort(-effects[listed], kind="stable")[:_MOST_DRIVERS]]
    if not len(listed):
        return []
    Z, y = standard[:, listed], rows.y[:, target]
    explained = np.nan_to_num(y - predictor.predict(rows.inputs)[:, target])  # what the model leaves, on its own gains
    noise = explained * max(1, np.nan_to_num(rmse) / (explained.std() + 1e-12))
    order = np.arange(len(rows)) if rows.groups is None else np.argsort(rows.groups, kind="stable")
    plain, errors, is_steady = _steadiness(Z, Z @ gains[listed] + noise - noise.mean(), gains[listed], order)
    some, drivers = thinned(np.arange(len(rows)), _CURVE_ROWS), []
    is_bent = (effects > 2 * np.abs(gains)) & (effects > 2 * least)
    for at in np.flatnonzero((np.abs(gains[listed]) > _LIKELY * plain) | is_bent[listed]):
        tag = int(listed[at])
        own = rows.inputs.X[:, names.index(tags[tag])]
        levels = np.linspace(np.nanquantile(own, 0.005), np.nanquantile(own, 0.995), _CURVE_POINTS)
        [changes] = np.nanmean(probe(some, [tags[tag]], (levels[:, None] - own[some])[None]), axis=2)
        drivers.append(
            Driver(
                tags[tag],
                **_ranged(gains[tag] / spreads[tag], errors[at] / spreads[tag]),
                effect=effects[tag],
                spread=spreads[tag],
                delay=0,
                settling=0,
                curve=np.array([levels, np.nan_to_num(changes - np.interp(np.nanmean(own), levels, changes))]),
                response=np.empty((2, 0)),
                together=_together(standard, tag, tags),
                doubt=_UNSTEADY * (not is_steady[at]),
            )
        )
    return _strongest(drivers)


def _moved(
    predictor: Predictor, data: Dataset, target: int, rows: np.ndarray, tags: Sequence[str], moves: np.ndarray
) -> np.ndarray:
    """By tag, move and row: the prediction with that tag moved. `moves` is broadcast to the same shape."""
    moves = np.broadcast_to(moves, (len(tags), moves.shape[1], len(rows)))
    X, origins = np.tile(data.inputs.X[rows], (*moves.shape[:2], 1, 1)), np.array(data.features.origins(data.recipe))
    for at, tag in enumerate(tags):
        X[at][..., origins == tag] += moves[at][..., None]
    inputs = data.features.inputs(X.reshape(moves.size, -1), data.recipe)
    return predictor.predict(inputs)[:, target].reshape(moves.shape)


def _steadiness(Z: np.ndarray, y: np.ndarray, gains: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each gain's standard error, plain and with how parts of the rows differ, and whether all give it one sign."""
    inverse = np.linalg.inv(Z.T @ Z + 1e-3 * np.eye(Z.shape[1]))
    own, left, parts = Z @ inverse / inverse.diagonal(), y - Z @ gains, np.array_split(order, _PARTS)
    sizes = np.array([(own[rows] ** 2).sum(axis=0) for rows in parts]) + 1e-12
    by_part = gains + np.array([left[rows] @ own[rows] for rows in parts]) / sizes
    shares = sizes / sizes.sum(axis=0)
    between = (shares * (by_part - (shares * by_part).sum(axis=0)) ** 2).sum(axis=0) / (_PARTS - 1)
    errors = np.maximum(plain := np.sqrt(inverse.diagonal() * left.var()), np.sqrt(between))
    has_say = shares > 0.2 / _PARTS  # a part in which the tag hardly moved has none
    return plain, errors, ((by_part * gains > 0) | ~has_say).all(axis=0) & (np.abs(gains) > 2 * errors)


def _is_steered(samples: Samples, surprises: np.ndarray) -> np.ndarray:
    """What was new in a result cannot foretell a tag's next moves, unless somebody answers the one with the other."""

    def next_move(line: Line, rows: np.ndarray, gaps: float) -> np.ndarray:
        later = line.rows_at(line.times[rows] + max(gaps * samples.gap, samples.tags.step))
        return np.subtract(*(samples.tags.sums(line, own, np.ones(1))[:, 0] for own in (later, rows)))

    products = np.array([surprises[:, None] * samples.gather(partial(next_move, gaps=gaps)) for gaps in (0.3, 1, 3)])
    return (np.abs(products.sum(axis=1)) > _CLEAR_FEEDBACK * np.sqrt((products**2).sum(axis=1))).any(axis=0)


def _together(columns: np.ndarray, tag: int, names: Sequence[str]) -> list[str]:
    centred = columns - columns.mean(axis=0)
    alike = np.abs(centred[:, tag] @ centred) / (
        np.linalg.norm(centred, axis=0) * np.linalg.norm(centred[:, tag]) + 1e-12
    )
    return [names[at] for at in np.argsort(-alike, kind="stable") if alike[at] > _TOGETHER and names[at] != names[tag]]


def _ranged(gain: float, error: float) -> dict[str, Any]:
    return {"gain": gain, "low": gain - 2 * error, "high": gain + 2 * error}


def _strongest(drivers: list[Driver]) -> list[Driver]:
    return sorted(drivers, key=lambda driver: -driver.effect)

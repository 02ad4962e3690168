"""The drivers of a plant with a history, from its identified responses."""

from functools import partial
from typing import Any

import numpy as np

from softgauge.dynamics.samples import Samples
from softgauge.dynamics.shapes import shown_by
from softgauge.evaluation.drivers.checks import CURVE_POINTS, Checked, together
from softgauge.evaluation.equations import Identified
from softgauge.features.timeline import Line
from softgauge.model.insight import Driver

_CLEAR_EVIDENCE = 1.5  # as a logarithm of a Bayes factor
_CLEAR, _CLEAR_FEEDBACK = 3, 4  # standard errors
_STEERED = "it seems to be moved in answer to {}, by a controller or by hand, and that can reverse the gain in a log"


def drivers_in_time(found: Identified) -> list[Driver]:
    """A tag's effects are added up, each with all its shapes averaged by their chance."""
    responses, samples, scale, drivers = found.responses, found.samples, found.values.std(), []
    assert samples
    weights = np.zeros((len(found.tags), len(samples.backs)))
    for effect, gain in zip(responses.effects, responses.gains, strict=True):
        weights[effect.tag] += gain * effect.weights
    tags = np.flatnonzero(np.abs(weights @ samples.backs) > 1e-9).tolist()
    gains = weights[tags] @ samples.backs
    filters = weights[tags] / gains[:, None]
    Z = np.einsum("sbt,tb->st", responses.sums[:, :, tags], filters)
    in_order = np.argsort(np.concatenate([block.rows for block in samples.blocks]))
    white, surprises = (responses.whiten(own)[in_order] for own in (Z, responses.y - Z @ gains))
    checked = Checked.of(white, gains, surprises, np.arange(len(white)))
    is_steered = _is_steered(samples, surprises) & (samples.signs == 0)
    for at, tag in enumerate(tags):
        name, unit = found.tags[tag], scale / found.spread[tag]
        is_clear = responses.evidence[tag] > _CLEAR_EVIDENCE and abs(gains[at]) > _CLEAR * checked.errors[at]
        if is_clear and name in found.data.recipe.number_inputs:
            driver = Driver(
                name,
                **checked.ranged(at, unit),
                **_timing(filters[at], samples),
                effect=abs(gains[at]) * scale * Z[:, at].std(),
                spread=found.spread[tag],
                curve=_curve(found, tag, gains[at] * unit),
                together=together(responses.sums[:, 1], tag, found.tags),
                doubt=_STEERED.format(found.equation.target) if is_steered[tag] else checked.doubt(at),
            )
            drivers.append(driver)
    return drivers


def _timing(weights: np.ndarray, samples: Samples) -> dict[str, Any]:
    """To a quarter of a step. A reading stands in the middle of its own."""
    backs, step, shares = samples.backs, samples.tags.step, shown_by(weights, samples.backs)
    middle, end = np.interp([0.5, 0.9], np.maximum.accumulate(shares), backs)
    response = np.array([step * (backs - 0.5).clip(0), shares])[:, : backs.searchsorted(2 * end + 1) + 1]
    delay, settling = step * np.round(4 * (np.array([middle, end]) - 0.5).clip(0)) / 4
    return {"delay": delay, "settling": settling, "response": response}


def _curve(found: Identified, tag: int, gain: float) -> np.ndarray:
    levels = np.linspace(*found.ends(tag), CURVE_POINTS)
    bend = sum(term.curve for term in found.equation.terms if term.tag == found.tags[tag])
    return np.array([levels, (gain + bend * (levels - found.mean[tag])) * (levels - found.mean[tag])])


def _is_steered(samples: Samples, surprises: np.ndarray) -> np.ndarray:
    """What was new in a result cannot foretell a tag's next moves, unless somebody answers the one with the other."""

    def next_move(line: Line, rows: np.ndarray, gaps: float) -> np.ndarray:
        later = line.rows_at(line.times[rows] + max(gaps * samples.gap, samples.tags.step))
        return np.subtract(*(samples.tags.sums(line, own, np.ones(1))[:, 0] for own in (later, rows)))

    products = np.array([surprises[:, None] * samples.gather(partial(next_move, gaps=gaps)) for gaps in (0.3, 1, 3)])
    return (np.abs(products.sum(axis=1)) > _CLEAR_FEEDBACK * np.sqrt((products**2).sum(axis=1))).any(axis=0)

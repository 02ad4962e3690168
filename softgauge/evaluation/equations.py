"""Fitting a target's short equation, and estimating with it as a control system would."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from softgauge.dynamics.cleaning import settled, without_wrong_results
from softgauge.dynamics.equation import Equation, Term
from softgauge.dynamics.responses import Responses, signed_gains
from softgauge.dynamics.samples import Samples
from softgauge.evaluation.replaying import FEWEST_SAMPLES, samples_of
from softgauge.features.dataset import Dataset
from softgauge.features.timeline import Line
from softgauge.model.predictor import TargetLimits
from softgauge.statistics.folds import thinned
from softgauge.statistics.standard import Standardiser

_MOST_ROWS = 5_000
_CLEAR_CURVE = 3.5  # standard errors
_FILTERS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1)
_MOST_ERROR = 6  # times the usual
_REACH = 0.1  # ranges beyond the training rows


@dataclass(frozen=True)
class Identified:
    """One target's responses to the number inputs in `tags`, which `mean` and `spread` standardise."""

    data: Dataset
    target: int
    rows: np.ndarray
    samples: Samples | None
    tags: list[str]
    mean: np.ndarray
    spread: np.ndarray
    responses: Responses

    @property
    def values(self) -> np.ndarray:
        return self.samples.values if self.samples else (self.data.y - self.data.inputs.offset)[self.rows, self.target]

    @cached_property
    def equation(self) -> Equation:
        recipe, values = self.data.recipe, self.values
        name, limits = list(recipe.targets)[self.target], TargetLimits.of(recipe, self.data.y[self.rows])
        ends = float(limits.low[self.target]), float(limits.high[self.target])
        terms, step = self._terms(), self.samples.tags.step if self.samples else 0
        equation = Equation(name, 0, terms, recipe.targets[name].reference, *ends, step)
        filtered = self._filtered(terms)
        gains, curves = self._coefficients(terms, filtered)
        terms = [replace(term, gain=gain, curve=curve) for term, gain, curve in zip(terms, gains, curves, strict=True)]
        left = values - ((gains + curves * filtered) * filtered).sum(axis=1)
        equation = replace(equation, terms=[term for term in terms if term.gain or term.curve], level=left.mean())
        return _with_bias(equation, left, self.samples) if self.samples else equation

    def _terms(self) -> list[Term]:
        found, terms = self.responses, []
        for tag, shape in found.terms:
            name, column = self.tags[tag], self.data.recipe.columns[self.tags[tag]]
            low, high = self.ends(tag)
            low, high = np.clip([low - _REACH * (high - low), high + _REACH * (high - low)], *column.range)
            settings: dict = found.shapes.settings(shape)
            terms += [Term(name, 0, 0, self.mean[tag], low, high, **settings)] * (column.type == "number")
        return list(dict.fromkeys(terms))

    def ends(self, tag: int) -> tuple[float, float]:
        """The least and the greatest that it was, a few wild readings aside."""
        means = np.diff(self.responses.sums[:, :, tag]) / np.diff(self.responses.shapes.backs)
        low, high = self.mean[tag] + self.spread[tag] * np.quantile(means[:, :12], [0.001, 0.999])
        return low, high

    def _filtered(self, terms: list[Term]) -> np.ndarray:
        data, samples = self.data, self.samples
        if not (samples and terms):
            columns = [term.settled(data.inputs.X[self.rows, data.features.names.index(term.tag)]) for term in terms]
            return np.array(columns).reshape(len(terms), len(self.values)).T

        def on_line(line: Line, rows: np.ndarray) -> np.ndarray:
            tags = {term.tag for term in terms}
            readings, steps = line.in_steps(data.features.tags(data.recipe), tags, samples.tags.step)
            return np.column_stack([term.filtered(readings[term.tag])[steps[rows]] for term in terms])

        return samples.gather(on_line)

    def _coefficients(self, terms: list[Term], filtered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A term is bent only if that is clear, and never where its sign is stated."""
        found, count, tags = self.responses, len(terms), [self.tags.index(term.tag) for term in terms]
        standard, signs, y = filtered / self.spread[tags], found.signs[tags], found.whiten(found.y)
        Z = found.whiten(np.hstack([standard, standard**2]))
        inverse = np.linalg.inv(Z.T @ Z + np.eye(2 * count))
        gains = inverse @ Z.T @ y
        sureness = np.abs(gains) / np.sqrt(inverse.diagonal() * max(np.mean((y - Z @ gains) ** 2), 1e-12))
        is_kept = np.append(np.ones(count, dtype=bool), (sureness[count:] > _CLEAR_CURVE) & (signs == 0))
        gains = np.zeros(2 * count)
        gains[is_kept] = self.values.std() * signed_gains(Z[:, is_kept], y, np.append(signs, 0 * signs)[is_kept])
        return gains[:count] / self.spread[tags], gains[count:] / self.spread[tags] ** 2


def identify(data: Dataset, rows: np.ndarray, target: int) -> Identified | None:
    """None where there is no number input, or next to no measurement."""
    recipe, features, name = data.recipe, data.features, list(data.recipe.targets)[target]
    rows, moments = data.measured(rows, [target]), data.inputs.moments
    rows = rows[moments.line[rows] >= 0] if moments else rows[np.isfinite(data.inputs.offset[rows, target])]
    tags = [tag for tag in recipe.number_inputs if recipe.is_known(tag, name)]
    if not tags or len(rows) < 2 * FEWEST_SAMPLES:
        return None
    if moments:
        samples = without_wrong_results(settled(samples_of(data, rows, target)))
        tags = [features.tags(recipe)[column] for column in samples.tags.columns]
        found = Responses.in_time(samples)
        return Identified(data, target, rows, samples, tags, samples.tags.mean, samples.tags.spread, found)
    rows, signs = thinned(rows, _MOST_ROWS), np.array([recipe.columns[tag].sign_for(name) for tag in tags])
    X = data.inputs.X[rows][:, [features.names.index(tag) for tag in tags]]
    mean, spread = (usual := Standardiser.of(X)).mean, usual.scale
    found = Responses.in_rows(np.nan_to_num((X - mean) / spread), (data.y - data.inputs.offset)[rows, target], signs)
    return Identified(data, target, rows, None, tags, mean, np.where(np.isinf(spread), 1, spread), found)


def estimates_of(equation: Equation, data: Dataset, target: int) -> np.ndarray:
    """For each row, from the readings and the results that were back by then."""
    features, moments = data.features, data.inputs.moments
    tags = {*(term.tag for term in equation.terms), *filter(None, [equation.reference])}
    if not (moments and equation.step):
        readings = {tag: data.inputs.X[:, features.names.index(tag)] for tag in tags}
        return equation.without_bias(readings, len(data)).clip(equation.low, equation.high)
    estimates, unreferenced = np.full(len(data), np.nan), replace(equation, reference=None)
    for line, own in moments.by_line():
        readings, steps = line.in_steps(features.tags(data.recipe), tags, equation.step)
        plain, times = unreferenced.without_bias(readings, steps[-1] + 1)[steps], moments.time[own]
        results = line.results[target].as_they_came(line)
        biases = equation.biases(results.values - plain[line.rows_at(results.sampled)])
        estimates[own] = plain[line.rows_at(times).clip(0)] + biases[results.known.searchsorted(times, side="right")]
    return (estimates + data.inputs.offset[:, target]).clip(equation.low, equation.high)


def _with_bias(equation: Equation, left: np.ndarray, samples: Samples) -> Equation:
    """The filter that would have done best. The level is that of the latest results, so the bias may start at 0."""
    most_error, moments, trials = _MOST_ERROR * np.abs(np.diff(left)).mean(), samples.moments, []
    for weight in _FILTERS:
        trial, squares = replace(equation, filter=weight, most_error=most_error), 0.0
        for line, own in moments.by_line():
            results, times = line.results[samples.target], moments.time[own]
            known = np.maximum.accumulate(results.known[results.sampled.searchsorted(times)])
            biases = trial.biases(left[own] - trial.level)
            squares += np.sum((left[own] - trial.level - biases[known.searchsorted(times, side="right")]) ** 2)
        trials.append((squares, weight, biases[-1] * (len(moments.by_line()) == 1)))
    _, weight, latest = min(trials)
    return replace(equation, filter=weight, most_error=most_error, level=equation.level + latest)

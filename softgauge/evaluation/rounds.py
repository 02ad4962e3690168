"""A round: one training part, its folds, the rows held out from it, and what came of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softgauge.evaluation.choice import Choice, choose
from softgauge.evaluation.splits import Part, cross_validation, held_out_parts
from softgauge.evaluation.tuning import Tuned
from softgauge.features.dataset import Dataset
from softgauge.model.errors import ErrorSpread


@dataclass(frozen=True)
class Round:
    part: Part
    training: Dataset
    folds: list[Part]
    held_out: Dataset

    @cached_property
    def validated(self) -> Dataset:
        """The folds' validation rows, end to end."""
        return self.training[np.concatenate([fold.test for fold in self.folds])]


@dataclass(frozen=True)
class Outcome:
    """The choice is made first. Only then are the held-out rows predicted."""

    round: Round
    tuned: dict[str, Tuned]
    choice: Choice
    predictions: dict[str, np.ndarray]
    low: np.ndarray
    high: np.ndarray

    @property
    def winner(self) -> Tuned:
        return self.tuned[self.choice.winner]


def plan_rounds(data: Dataset) -> list[Round]:
    return [round_of(data, part) for part in held_out_parts(data)]


def round_of(data: Dataset, part: Part) -> Round:
    training = data[part.train]
    return Round(part, training, cross_validation(training), data[part.test])


def conclude(round: Round, candidates: list[Tuned]) -> Outcome:
    validated, inputs = round.validated, round.held_out.inputs
    tuned = {candidate.name: candidate for candidate in candidates}
    errors = {name: validated.y - candidate.out_of_fold for name, candidate in tuned.items()}
    choice = choose(errors, validated.groups, validated.recipe)
    predictions = {name: candidate.predictor.predict(inputs) for name, candidate in tuned.items()}
    spreads = error_spreads([(validated, errors[choice.winner])])
    low, high = tuned[choice.winner].predictor.interval(predictions[choice.winner], inputs, spreads)
    return Outcome(round, tuned, choice, predictions, low, high)


def error_spreads(samples: list[tuple[Dataset, np.ndarray]]) -> list[ErrorSpread]:
    """One spread for each target, from errors on the given rows."""
    recipe = samples[0][0].recipe
    errors = np.vstack([errors / rows.inputs.scale for rows, errors in samples])
    groups = [rows.groups for rows, _ in samples if rows.groups is not None]
    return [ErrorSpread.of(e, np.concatenate(groups) if groups else None, recipe.coverage) for e in errors.T]

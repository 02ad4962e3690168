"""What came of one round: the choice, and then the predictions of its held-out rows."""

from dataclasses import dataclass

import numpy as np

from softgauge.evaluation.choice import Choice, choose
from softgauge.evaluation.rounds import Round
from softgauge.evaluation.tuning import Tuned
from softgauge.features.dataset import Dataset
from softgauge.model.errors import ErrorSpread


@dataclass(frozen=True)
class Outcome:
    round: Round
    tuned: dict[str, Tuned]
    choice: Choice
    predictions: dict[str, np.ndarray]
    low: np.ndarray
    high: np.ndarray

    @property
    def winner(self) -> Tuned:
        return self.tuned[self.choice.winner]


def conclude(round: Round, candidates: list[Tuned]) -> Outcome:
    validated, inputs = round.training.validated, round.held_out.inputs
    tuned = {candidate.name: candidate for candidate in candidates}
    errors = {name: validated.y - candidate.out_of_fold for name, candidate in tuned.items()}
    choice = choose(errors, validated.groups, validated.recipe)
    winner = tuned[choice.winner]
    spreads = error_spreads([(validated, winner.out_of_fold)])
    predictions = {name: candidate.predictor.predict(inputs) for name, candidate in tuned.items()}
    low, high = winner.predictor.interval(predictions[winner.name], inputs, spreads)
    return Outcome(round, tuned, choice, predictions, low, high)


def error_spreads(samples: list[tuple[Dataset, np.ndarray]]) -> list[ErrorSpread]:
    """One spread for each target, from rows and their predictions by models that never saw them."""
    measured = np.vstack([rows.learned for rows, _ in samples])
    predicted = np.vstack([rows.inputs.learned(predictions) for rows, predictions in samples])
    groups = [rows.groups for rows, _ in samples if rows.groups is not None]
    joined, coverage = np.concatenate(groups) if groups else None, samples[0][0].recipe.coverage
    return [ErrorSpread.of(y - p, p, joined, coverage) for y, p in zip(measured.T, predicted.T, strict=True)]

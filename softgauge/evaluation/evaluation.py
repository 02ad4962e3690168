"""The nested cross-validation put together: the choice, and the scores on held-out rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from softgauge.evaluation.choice import Choice, choose
from softgauge.evaluation.metrics import Scores, coverage, relative_rmse, score
from softgauge.evaluation.splits import Fold
from softgauge.evaluation.tuning import Tuned
from softgauge.features.dataset import Dataset
from softgauge.model.intervals import error_spreads


@dataclass(frozen=True)
class Evaluation:
    """`tuned` has, for each outer fold, every candidate by name."""

    data: Dataset
    folds: list[Fold]
    tuned: list[dict[str, Tuned]]

    @cached_property
    def choices(self) -> list[Choice]:
        """Each outer fold's own, made without its test rows."""
        return [
            _choose(self.data[fold.validated], {name: candidate.validated for name, candidate in tuned.items()})
            for fold, tuned in zip(self.folds, self.tuned, strict=True)
        ]

    @cached_property
    def choice(self) -> Choice:
        """Several outer folds are a cross-validation of all rows, which is what the stored model trains on."""
        return self.choices[0] if len(self.folds) == 1 else _choose(self.held_out, self.predictions)

    @cached_property
    def held_out(self) -> Dataset:
        """The outer folds' test rows, in the table's order."""
        return self.data[self._in_order(fold.test for fold in self.folds)]

    @cached_property
    def predictions(self) -> dict[str, np.ndarray]:
        return {name: self._in_order(tuned[name].tested for tuned in self.tuned) for name in self.tuned[0]}

    @cached_property
    def winners(self) -> list[Tuned]:
        return [tuned[choice.winner] for tuned, choice in zip(self.tuned, self.choices, strict=True)]

    @cached_property
    def predicted(self) -> np.ndarray:
        return self._in_order(winner.tested for winner in self.winners)

    @cached_property
    def naive(self) -> np.ndarray:
        return self._in_order(tuned[c.baseline].tested for tuned, c in zip(self.tuned, self.choices, strict=True))

    @cached_property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Around `predicted`, from the errors on the inner folds alone."""
        ends = []
        for fold, winner in zip(self.folds, self.winners, strict=True):
            spreads = error_spreads([(self.data[fold.validated], winner.validated)])
            ends.append(winner.predictor.interval(winner.tested, self.data.inputs[fold.test], spreads))
        return self._in_order(low for low, _ in ends), self._in_order(high for _, high in ends)

    @cached_property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """By candidate, target and metric."""
        return {name: score(self.held_out.y, p, self.data.recipe) for name, p in self.predictions.items()}

    @cached_property
    def naive_scores(self) -> dict[str, Scores]:
        return score(self.held_out.y, self.naive, self.data.recipe)

    @cached_property
    def verdict(self) -> dict[str, Scores]:
        """By target: the winner's metrics, with `naive_rmse`, and the `coverage` and `half_width` of its interval."""
        y, (low, high) = self.held_out.y, self.interval
        verdict = score(y, self.predicted, self.data.recipe)
        for at, (name, scores) in enumerate(verdict.items()):
            scores["naive_rmse"] = self.naive_scores[name]["rmse"]
            scores["coverage"] = coverage(y[:, at], low[:, at], high[:, at])
            scores["half_width"] = float(np.mean(high[:, at] - low[:, at]) / 2)
        return verdict

    @property
    def skill(self) -> float:
        """The share of the naive rule's error that the winner removes, averaged over the targets."""
        return 1 - relative_rmse(self.held_out.y - self.predicted, self.held_out.y - self.naive)

    def seconds(self, name: str) -> float:
        return sum(tuned[name].seconds for tuned in self.tuned)

    def trials(self, name: str) -> pd.DataFrame:
        tables = [tuned[name].trials.assign(round=number) for number, tuned in enumerate(self.tuned, start=1)]
        return pd.concat(tables, ignore_index=True)

    def table(self) -> pd.DataFrame:
        """The held-out rows with their predictions."""
        columns = {"row in file": self.held_out.labels.index, **dict(self.held_out.labels.items())}
        parts = (self.held_out.y, self.predicted, *self.interval, self.naive)
        for suffix, values in zip(("", "_pred", "_lo", "_hi", "_naive"), parts, strict=True):
            columns |= {f"{name}{suffix}": values[:, at] for at, name in enumerate(self.data.recipe.targets)}
        return pd.DataFrame({name: np.asarray(values) for name, values in columns.items()})

    def _in_order(self, by_fold: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(by_fold))[np.argsort(np.concatenate([fold.test for fold in self.folds]))]


def _choose(rows: Dataset, predictions: Mapping[str, np.ndarray]) -> Choice:
    return choose({name: rows.y - predicted for name, predicted in predictions.items()}, rows.groups, rows.recipe)

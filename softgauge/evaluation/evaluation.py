"""The nested cross-validation put together: the choice, and the scores on held-out rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from softgauge.dynamics.replay import Replay
from softgauge.evaluation.choice import Choice, choose, is_clearly_worse
from softgauge.evaluation.metrics import Scores, coverage, relative_rmse, score
from softgauge.evaluation.splits import Fold
from softgauge.evaluation.tuning import Tuned
from softgauge.features.dataset import Dataset
from softgauge.model.intervals import ErrorSpread, error_spreads
from softgauge.statistics.rmse import rmse


@dataclass(frozen=True)
class Evaluation:
    """`tuned` has, for each outer fold, every candidate by name."""

    data: Dataset
    folds: list[Fold]
    tuned: list[dict[str, Tuned]]

    @cached_property
    def choices(self) -> list[Choice]:
        """Each outer fold's own, made without its test rows."""
        return [_choose(self.data[fold.validated], self._validation_errors(at)) for at, fold in enumerate(self.folds)]

    @cached_property
    def preferred(self) -> Choice:
        """The choice of all inner folds together. With several outer folds, each row counts by its mean square."""
        if len(self.folds) == 1:
            return self.choices[0]
        rows = np.concatenate([fold.validated for fold in self.folds])
        by_fold = [self._validation_errors(at) for at in range(len(self.folds))]
        squares = {name: pd.DataFrame(np.vstack([errors[name] for errors in by_fold]) ** 2) for name in self.tuned[0]}
        errors = {name: np.sqrt(own.groupby(rows).mean().to_numpy()) for name, own in squares.items()}
        return _choose(self.data[np.unique(rows)], errors)

    @cached_property
    def lost_by(self) -> float:
        """By what share the preferred model clearly errs more than the naive rule on the held-out rows, or 0."""
        ours, naive = (self.held_out.errors(predicted) for predicted in (self._own_winners, self.naive))
        if self.preferred.winner == self.preferred.baseline or not is_clearly_worse(
            ours, naive, self.held_out.clusters
        ):
            return 0
        return relative_rmse(ours, naive) - 1

    @cached_property
    def choice(self) -> Choice:
        """A model that clearly loses on the held-out rows gives way to the naive rule."""
        return replace(self.preferred, winner=self.preferred.baseline) if self.lost_by else self.preferred

    @cached_property
    def held_out(self) -> Dataset:
        """The outer folds' test rows, in the table's order."""
        return self.data[self._in_order(fold.test for fold in self.folds)]

    @cached_property
    def predictions(self) -> dict[str, np.ndarray]:
        """By candidate. The winner is answered for by each fold's own winner, since all folds had a say in it."""
        own = {name: self._in_order(tuned[name].tested for tuned in self.tuned) for name in self.tuned[0]}
        return own | {self.choice.winner: self.predicted}

    @cached_property
    def winners(self) -> list[Tuned]:
        if self.choice.winner == self.choice.baseline:
            return [tuned[self.choice.baseline] for tuned in self.tuned]
        return [tuned[choice.winner] for tuned, choice in zip(self.tuned, self.choices, strict=True)]

    @cached_property
    def predicted(self) -> np.ndarray:
        return self._in_order(winner.tested for winner in self.winners)

    @cached_property
    def naive(self) -> np.ndarray:
        return self._in_order(tuned[self.preferred.baseline].tested for tuned in self.tuned)

    @cached_property
    def previous(self) -> np.ndarray | None:
        """For rows in time, the measurement before each held-out one, which the user may have at hand."""
        recipe = self.data.recipe
        if recipe.split.kind != "time":
            return None
        series = self.data.labels[recipe.timeline].to_numpy() if recipe.timeline else np.zeros(len(self.data))
        before = pd.DataFrame(self.data.y).groupby(series).ffill().groupby(series).shift().to_numpy()
        return before[self._in_order(fold.test for fold in self.folds)]

    @cached_property
    def coverage(self) -> float:
        """The recipe's, or as much of it as there are errors to support."""
        wanted = self.data.recipe.coverage
        most = min(spread.most_coverage for at in range(len(self.folds)) for spread in self._spreads(at, wanted))
        return min(wanted, np.floor(100 * most + 1e-9) / 100) if most < wanted else wanted

    @cached_property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Around `predicted`, from the errors on the inner folds alone."""
        ends = [
            winner.interval(self.data.inputs[fold.test], self._spreads(at, self.coverage))
            for at, (fold, winner) in enumerate(zip(self.folds, self.winners, strict=True))
        ]
        return self._in_order(low for low, _ in ends), self._in_order(high for _, high in ends)

    @property
    def replay(self) -> Replay | None:
        """The winner's of the held-out rows, if it replays. That takes a split by time, which has one fold."""
        return self.winners[0].replay

    @cached_property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """By candidate, target and metric."""
        return {name: self._score(predicted) for name, predicted in self.predictions.items()}

    @cached_property
    def naive_scores(self) -> dict[str, Scores]:
        return self._score(self.naive)

    @cached_property
    def verdict(self) -> dict[str, Scores]:
        """By target: the winner's metrics, the rules' RMSE, and the `coverage` and `half_width` of its interval."""
        y, (low, high), verdict = self.held_out.nearest(self.predicted), self.interval, self._score(self.predicted)
        for at, (name, scores) in enumerate(verdict.items()):
            scores["naive_rmse"] = self.naive_scores[name]["rmse"]
            if self.previous is not None:
                scores["previous_rmse"] = float(rmse(self.held_out.errors(self.previous))[at])
            scores["coverage"] = coverage(y[:, at], low[:, at], high[:, at])
            scores["half_width"] = float(np.mean(high[:, at] - low[:, at]) / 2)
        return verdict

    @property
    def skill(self) -> float:
        """The share of the naive rule's error that the winner removes, averaged over the targets."""
        return self.skill_over(self.choice.baseline)

    def skill_over(self, name: str) -> float:
        return 1 - relative_rmse(self.held_out.errors(self.predicted), self.held_out.errors(self.predictions[name]))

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

    @property
    def _own_winners(self) -> np.ndarray:
        return self._in_order(tuned[c.winner].tested for tuned, c in zip(self.tuned, self.choices, strict=True))

    def _validation_errors(self, fold: int) -> dict[str, np.ndarray]:
        rows = self.data[self.folds[fold].validated]
        return {name: rows.errors(candidate.validated) for name, candidate in self.tuned[fold].items()}

    def _spreads(self, fold: int, coverage: float) -> list[ErrorSpread]:
        return error_spreads([(self.data[self.folds[fold].validated], self.winners[fold].validated)], coverage)

    def _score(self, predicted: np.ndarray) -> dict[str, Scores]:
        return score(self.held_out.nearest(predicted), predicted, self.data.recipe)

    def _in_order(self, by_fold: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(by_fold))[np.argsort(np.concatenate([fold.test for fold in self.folds]))]


def _choose(rows: Dataset, errors: Mapping[str, np.ndarray]) -> Choice:
    return choose(errors, rows.clusters, rows.recipe)

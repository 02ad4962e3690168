"""The rounds put together: held-out scores, the verdict, and the model to store."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from softgauge.evaluation.choice import Choice, choose
from softgauge.evaluation.metrics import Scores, relative_rmse, score
from softgauge.evaluation.outcome import Outcome, error_spreads
from softgauge.evaluation.rounds import Training
from softgauge.evaluation.tuning import tune
from softgauge.features.dataset import Dataset
from softgauge.model.domain import Domain
from softgauge.model.gauge import Gauge, Memory
from softgauge.statistics.rmse import rmse
from softgauge.tables.table import Table


@dataclass(frozen=True)
class Verdict:
    """One target's held-out figures. With several rounds, each counts its own winner and baseline."""

    rmse: float
    baseline_rmse: float
    coverage: float
    half_width: float
    scores: Scores
    baseline_scores: Scores


@dataclass(frozen=True)
class Results:
    data: Dataset
    outcomes: list[Outcome]

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions of the held-out rows, in the table's order."""
        return np.sort(np.concatenate([outcome.round.test for outcome in self.outcomes]))

    @cached_property
    def held_out(self) -> Dataset:
        return self.data[self.rows]

    @cached_property
    def predictions(self) -> dict[str, np.ndarray]:
        names = self.outcomes[0].predictions
        return {name: self._joined([outcome.predictions[name] for outcome in self.outcomes]) for name in names}

    @cached_property
    def predicted(self) -> np.ndarray:
        return self._joined([outcome.predictions[outcome.choice.winner] for outcome in self.outcomes])

    @cached_property
    def naive(self) -> np.ndarray:
        return self._joined([outcome.predictions[outcome.choice.baseline] for outcome in self.outcomes])

    @cached_property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        return self._joined([o.low for o in self.outcomes]), self._joined([o.high for o in self.outcomes])

    @cached_property
    def choice(self) -> Choice:
        """Several rounds are a cross-validation of all rows, which is what the stored model trains on."""
        if len(self.outcomes) == 1:
            return self.outcomes[0].choice
        errors = {name: self.held_out.y - predicted for name, predicted in self.predictions.items()}
        return choose(errors, self.held_out.groups, self.data.recipe)

    @cached_property
    def scores(self) -> dict[str, dict[str, Scores]]:
        return {name: score(self.held_out.y, p, self.data.recipe) for name, p in self.predictions.items()}

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        y, (low, high), recipe = self.held_out.y, self.interval, self.data.recipe
        ours, naive = score(y, self.predicted, recipe), score(y, self.naive, recipe)
        covered, reach = ((low <= y) & (y <= high)).mean(axis=0), (high - low).mean(axis=0) / 2
        return {
            name: Verdict(ours[name]["rmse"], naive[name]["rmse"], covered[at], reach[at], ours[name], naive[name])
            for at, name in enumerate(recipe.targets)
        }

    @property
    def skill(self) -> float:
        """The share of the naive rule's error that the winner removes, averaged over the targets."""
        return 1 - relative_rmse(self.held_out.y - self.predicted, self.held_out.y - self.naive)

    def seconds(self, name: str) -> float:
        return sum(outcome.tuned[name].seconds for outcome in self.outcomes)

    def trials(self, name: str) -> pd.DataFrame:
        tables = [outcome.tuned[name].trials.assign(round=n) for n, outcome in enumerate(self.outcomes, 1)]
        return pd.concat(tables, ignore_index=True)

    def table(self) -> pd.DataFrame:
        """The held-out rows with their predictions."""
        columns = {"row in file": self.held_out.labels.index, **dict(self.held_out.labels.items())}
        parts = zip(
            ("", "_pred", "_lo", "_hi", "_naive"),
            (self.held_out.y, self.predicted, *self.interval, self.naive),
            strict=True,
        )
        for suffix, values in parts:
            columns |= {f"{name}{suffix}": values[:, at] for at, name in enumerate(self.data.recipe.targets)}
        return pd.DataFrame({name: np.asarray(values) for name, values in columns.items()})

    def _joined(self, parts: list[np.ndarray]) -> np.ndarray:
        return np.vstack(parts)[np.argsort(np.concatenate([o.round.test for o in self.outcomes]))]


def final_model(results: Results, table: Table) -> Gauge:
    """The winner, tuned and fitted again on all rows. Its interval takes in the held-out errors too."""
    data, winner, training = results.data, results.choice.winner, Training.of(results.data)
    tuned = tune(training, winner)
    samples = [(results.held_out, results.predicted)]
    if len(results.outcomes) == 1:  # else every row is among the held-out ones already
        samples.append((training.validated, tuned.out_of_fold))
    features = data.features
    is_number = np.array([name not in features.categories for name in features.names])
    domain = Domain.of(data.inputs.X, np.flatnonzero(features.usable.any(axis=0) & is_number))
    memory = Memory(
        winner=winner,
        headers={name: header for reading in table.readings for name, header in reading.headers.items()},
        hashes=np.unique(data.hashes),
        groups=[] if data.groups is None else sorted(set(data.groups)),
        rmse=rmse(results.held_out.y - results.predicted),
        sites=_sites(data),
        is_simulated=table.is_simulated,
    )
    return Gauge(data.recipe, features, tuned.predictor, error_spreads(samples), domain, memory)


def _sites(data: Dataset) -> np.ndarray:
    """Where each group lies, in the order of the groups' names."""
    if data.groups is None or not data.recipe.position:
        return np.empty((0, 2))
    return data.labels[data.recipe.position].groupby(data.groups).mean().to_numpy()

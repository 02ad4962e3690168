"""Tuning one candidate on a fold's inner folds. The fold's test rows steer nothing."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from softgauge.dynamics.replay import Replay
from softgauge.evaluation.catalogue import make_estimator, make_search
from softgauge.evaluation.replaying import fit_replayer, validate_replayer
from softgauge.evaluation.splits import Fold
from softgauge.evaluation.trainer import Trainer, fit_candidate, trainers
from softgauge.features.dataset import Dataset, Inputs
from softgauge.model.intervals import ErrorSpread
from softgauge.model.predictor import Predictor
from softgauge.model.replayer import Replayer
from softgauge.schemas.errors import InputError
from softgauge.search.shortcuts import FoldData, Params

_FEWEST_TRAINING_ROWS = 4


@dataclass(frozen=True)
class Tuned:
    """A candidate in one outer fold.

    `validated` is its predictions of the fold's validated rows, each from settings chosen on other inner folds.
    `tested` is its predictions of the fold's test rows, and `replay` all that goes with them if it replays.
    """

    predictor: Predictor | Replayer
    params: list[Params]
    validated: np.ndarray
    tested: np.ndarray
    trials: pd.DataFrame
    seconds: float
    replay: Replay | None = None

    def interval(self, inputs: Inputs, spreads: list[ErrorSpread]) -> tuple[np.ndarray, np.ndarray]:
        """Around `tested`."""
        if self.replay:
            return self.replay.low, self.replay.high
        return self.fixed.interval(self.tested, inputs, spreads)

    @property
    def fixed(self) -> Predictor:
        """The predictor of a candidate that does not replay."""
        assert isinstance(self.predictor, Predictor)
        return self.predictor


def tune(data: Dataset, fold: Fold, name: str) -> Tuned:
    started, learned = time.perf_counter(), np.full(data.y.shape, np.nan)
    if data.recipe.candidates[name].is_replayed:
        validated, replayer = validate_replayer(data, fold, name), fit_replayer(data, fold.train, name)
        replay, targets = replayer.replay(data.inputs[fold.test]), pd.DataFrame({"target": list(data.recipe.targets)})
        seconds = time.perf_counter() - started
        return Tuned(replayer, [{}] * len(targets), validated, replay.predicted, targets, seconds, replay)
    try:
        params, trials = zip(*(_search(trainer, fold, learned) for trainer in trainers(data, name)), strict=True)
        predictor = fit_candidate(data, fold, name, list(params))
    except ValueError as error:
        if type(error).__name__ not in ("SettingError", "InvalidParameterError"):  # scikit-learn's is private
            raise
        raise InputError(f"The candidate '{name}' has a wrong setting. {error}") from None
    return Tuned(
        predictor=predictor,
        params=list(params),
        validated=predictor.finish(learned[fold.validated], data.inputs[fold.validated]),
        tested=predictor.predict(data.inputs[fold.test]) if len(fold.test) else data.y[:0],
        trials=pd.concat(trials, ignore_index=True),
        seconds=time.perf_counter() - started,
    )


def _search(trainer: Trainer, fold: Fold, learned: np.ndarray) -> tuple[Params, pd.DataFrame]:
    """The best settings and all trials. The validated rows' predictions are written into `learned`."""
    tests = [trainer.data.measured(inner.test, trainer.targets) for inner in fold.inner]
    usable = [
        (inner, rows)
        for inner, rows in zip(fold.inner, tests, strict=True)
        if len(rows) and len(trainer.training_rows(inner)) >= min(_FEWEST_TRAINING_ROWS, len(inner.train))
    ]
    if not usable:
        raise InputError(
            f"Nearly all measurements of '{trainer.title}' lie in the rows that are held out, so it cannot be "
            "learned beside the other targets. Give it a recipe of its own."
        )
    adapters, arrays = zip(*(trainer.prepare(inner) for inner, _ in usable), strict=True)
    params, predictions, trials = (_weigh if trainer.candidate.model == "auto" else _try_settings)(trainer, arrays)
    for (_, rows), adapter, predicted in zip(usable, adapters, predictions, strict=True):
        learned[rows[:, None], trainer.targets] = adapter.restore(predicted, trainer.data.inputs.X[rows])
    return params, trials.assign(target=trainer.title)


def _try_settings(trainer: Trainer, folds: Sequence[FoldData]) -> tuple[Params, list[np.ndarray], pd.DataFrame]:
    search = make_search(trainer.candidate, trainer.seed, min(len(fold.y_train) for fold in folds)).search(folds)
    return search.best_params_, search.fold_predictions_, search.history_


def _weigh(trainer: Trainer, folds: Sequence[FoldData]) -> tuple[Params, list[np.ndarray], pd.DataFrame]:
    """The blend's trials are its learners, and its setting is their weights."""
    weighing = make_estimator(trainer.candidate, trainer.seed).weigh(folds)
    trials = [
        {"learner": name, "score": -rmse, "weight": weighing.weights.get(name, 0)}
        for name, rmse in weighing.rmse.items()
    ]
    return {"weights": weighing.weights}, weighing.fold_predictions, pd.DataFrame(trials)

"""Tuning one candidate by cross-validation. Held-out rows never come here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from softgauge.evaluation.catalogue import make_estimator, make_search
from softgauge.evaluation.fitting import Job, bounds_of, jobs_of
from softgauge.evaluation.rounds import Training
from softgauge.model.predictor import Head, Predictor
from softgauge.schemas.errors import InputError
from softgauge.search.shortcuts import Fold, Params


@dataclass(frozen=True)
class Tuned:
    """`out_of_fold` has the folds' validation rows end to end, each from settings chosen on other folds."""

    name: str
    predictor: Predictor
    params: list[Params]
    out_of_fold: np.ndarray
    trials: pd.DataFrame
    seconds: float


@dataclass(frozen=True)
class _TunedHead:
    head: Head
    params: Params
    out_of_fold: np.ndarray
    trials: pd.DataFrame


def tune(training: Training, name: str) -> Tuned:
    started = time.perf_counter()
    try:
        heads = [_search(job, training) for job in jobs_of(training.data, name, training.all_X)]
    except ValueError as error:
        if type(error).__name__ not in ("SettingError", "InvalidParameterError"):  # scikit-learn's is private
            raise
        raise InputError(f"The candidate '{name}' has a wrong setting. {error}") from None
    predictor = Predictor([tuned.head for tuned in heads], bounds_of(training.data.recipe))
    validated = training.validated.inputs
    return Tuned(
        name=name,
        predictor=predictor,
        params=[tuned.params for tuned in heads],
        out_of_fold=predictor.finish(np.hstack([tuned.out_of_fold for tuned in heads]), validated),
        trials=pd.concat([tuned.trials for tuned in heads], ignore_index=True),
        seconds=time.perf_counter() - started,
    )


def _search(job: Job, training: Training) -> _TunedHead:
    adapters, folds = zip(*map(job.fold, training.folds), strict=True)
    params, predictions, trials = (_weigh if job.candidate.model == "auto" else _try_settings)(job, folds)
    out_of_fold = np.vstack([adapter.restore(p) for adapter, p in zip(adapters, predictions, strict=True)])
    head = replace(job, data=training.fitted).fit(params)
    return _TunedHead(head, params, out_of_fold, trials.assign(target=job.title))


def _try_settings(job: Job, folds: Sequence[Fold]) -> tuple[Params, list[np.ndarray], pd.DataFrame]:
    search = make_search(job.candidate, job.seed, min(len(fold.y_train) for fold in folds)).search(folds)
    return search.best_params_, search.fold_predictions_, search.history_


def _weigh(job: Job, folds: Sequence[Fold]) -> tuple[Params, list[np.ndarray], pd.DataFrame]:
    """The blend's trials are its learners, and its setting is their weights."""
    weighing = make_estimator(job.candidate, job.seed).weigh(folds)
    trials = [
        {"learner": name, "score": -rmse, "weight": weighing.weights.get(name, 0)}
        for name, rmse in weighing.rmse.items()
    ]
    return {"weights": weighing.weights}, weighing.fold_predictions, pd.DataFrame(trials)

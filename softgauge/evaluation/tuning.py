"""Tuning one candidate by cross-validation. Held-out rows never come here."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from softgauge.evaluation.catalogue import make_search
from softgauge.evaluation.fitting import Job, bounds_of, jobs_of
from softgauge.evaluation.rounds import Training
from softgauge.model.predictor import Head, Predictor
from softgauge.schemas.errors import InputError
from softgauge.search.shortcuts import Params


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
    fewest_rows = min(len(fold.y_train) for fold in folds)
    search = make_search(job.candidate, job.seed, fewest_rows).search(folds)
    predictions = [a.restore(p) for a, p in zip(adapters, search.fold_predictions_, strict=True)]
    head = replace(job, data=training.fitted).fit(search.best_params_)
    return _TunedHead(
        head, search.best_params_, np.vstack(predictions), search.history_.assign(target=job.title)
    )

"""Further comparisons that a recipe can ask for. None of them steers the choice."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from softgauge.estimators.formulas import KernelSum
from softgauge.estimators.trees import oob_importance
from softgauge.evaluation.catalogue import make_estimator
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.splits import Fold
from softgauge.evaluation.trainer import fit_candidate, trainers
from softgauge.evaluation.tuning import Tuned
from softgauge.features.dataset import Dataset
from softgauge.statistics.rmse import rmse

_PLANTINGS = 10
_OUTLIER_SIGMAS = (3, 6)


@dataclass(frozen=True)
class Study:
    kind: Literal["repeats", "outliers", "oob_importance", "picked_groups"]
    candidate: str
    table: pd.DataFrame


def studies_of(evaluation: Evaluation, name: str) -> list[Study]:
    candidate = evaluation.data.recipe.candidates[name]
    wanted = [
        (candidate.repeats, _repeats),
        (candidate.planted_outliers, _outliers),
        (candidate.oob_importance, _out_of_bag),
        (candidate.pick_groups, _picked_groups),
    ]
    return [study(evaluation, name) for is_wanted, study in wanted if is_wanted]


def _repeats(evaluation: Evaluation, name: str) -> Study:
    """Held-out RMSE of the chosen settings, refitted with other seeds."""
    data, folds = evaluation.data, list(zip(evaluation.folds, evaluation.tuned, strict=True))
    errors = [
        rmse(np.vstack([_errors(data, fold, name, tuned[name], repeat) for fold, tuned in folds]))
        for repeat in range(1, data.recipe.candidates[name].repeats + 1)
    ]
    figures = {"repeats": len(errors), "mean RMSE": np.mean(errors, axis=0), "spread (SD)": np.std(errors, axis=0)}
    return Study("repeats", name, pd.DataFrame({"target": list(data.recipe.targets), **figures}))


def _outliers(evaluation: Evaluation, name: str) -> Study:
    """Held-out RMSE of the chosen settings, refitted with gross errors planted in the training targets."""
    data, fold, tuned = evaluation.data, evaluation.folds[0], evaluation.tuned[0][name]
    rows = trainers(data, name)[0].training_rows(fold)
    count = min(data.recipe.candidates[name].planted_outliers, len(rows) // 4)
    random, spoiled = np.random.default_rng(data.recipe.seed), []
    spread = np.nanstd((data.y - data.inputs.offset)[fold.train], axis=0)
    for _ in range(_PLANTINGS):
        y = data.y.copy()
        sigmas = random.choice([-1, 1], (count, 1)) * random.uniform(*_OUTLIER_SIGMAS, (count, 1))
        y[random.choice(rows, count, replace=False)] += sigmas * spread
        spoiled.append(rmse(_errors(replace(data, y=y), fold, name, tuned)))
    clean, formula = rmse(data.y[fold.test] - tuned.tested), tuned.fixed.heads[0].formula
    table = {
        "target": list(data.recipe.targets),
        "outliers": count,
        "RMSE": clean,
        "with outliers": np.mean(spoiled, axis=0),
        "rise (%)": 100 * (np.mean(spoiled, axis=0) / clean - 1),
        "rows in the basis": f"{len(formula.basis)} of {len(rows)}" if isinstance(formula, KernelSum) else "",
    }
    return Study("outliers", name, pd.DataFrame(table))


def _out_of_bag(evaluation: Evaluation, name: str) -> Study:
    """The declared inputs, ranked. As published, it is taken from all rows."""
    data, fold, tables = evaluation.data, evaluation.folds[0], []
    fold = fold if fold.prepared_on is None else replace(fold, train=fold.prepared_on)
    for trainer, params in zip(trainers(data, name), evaluation.tuned[0][name].params, strict=True):
        adapter, (X, y) = trainer.prepare_training(fold)
        forest = make_estimator(trainer.candidate, trainer.seed).set_params(**params).fit(X, y)
        assert adapter.preparation
        names = np.array(data.features.names)[adapter.columns[adapter.preparation.sources]]
        rises = pd.Series(oob_importance(forest, X, y, trainer.seed)).groupby(names).sum().sort_values(ascending=False)
        rises = rises[rises.index.isin(data.recipe.inputs)] if data.recipe.inputs else rises
        tables.append(pd.DataFrame({"target": trainer.title, "input": rises.index, "importance": rises.array}))
    return Study("oob_importance", name, pd.concat(tables))


def _picked_groups(evaluation: Evaluation, name: str) -> Study:
    """The course of the genetic search on the first fold's training groups."""
    picked = trainers(evaluation.data, name)[0].pick_groups(evaluation.folds[0])
    generations = np.arange(len(picked.best_errors)) + 1
    table = {"generation": generations, "error": picked.best_errors, "groups": ", ".join(picked.groups)}
    return Study("picked_groups", name, pd.DataFrame(table))


def _errors(data: Dataset, fold: Fold, name: str, tuned: Tuned, repeat: int = 0) -> np.ndarray:
    return data.y[fold.test] - fit_candidate(data, fold, name, tuned.params, repeat).predict(data.inputs[fold.test])

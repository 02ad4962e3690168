"""Further comparisons that a recipe can ask for. None of them steers the choice."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from softgauge.estimators.trees import oob_importance
from softgauge.evaluation.catalogue import make_estimator
from softgauge.evaluation.fitting import fit, jobs_of
from softgauge.evaluation.outcome import Outcome
from softgauge.evaluation.results import Results
from softgauge.evaluation.splits import Part
from softgauge.features.dataset import Dataset
from softgauge.statistics.rmse import rmse

_PLANTINGS = 10
_OUTLIER_SIGMAS = (3, 6)


@dataclass(frozen=True)
class Study:
    kind: Literal["repeats", "outliers", "oob_importance", "picked_groups"]
    candidate: str
    table: pd.DataFrame


def studies_of(results: Results, name: str) -> list[Study]:
    candidate = results.data.recipe.candidates[name]
    wanted = [
        (candidate.repeats, _repeats),
        (candidate.planted_outliers, _outliers),
        (candidate.oob_importance, _out_of_bag),
        (candidate.pick_groups, _picked_groups),
    ]
    return [study(results, name) for is_wanted, study in wanted if is_wanted]


def _repeats(results: Results, name: str) -> Study:
    """Held-out RMSE of the chosen settings, refitted with other seeds."""
    recipe = results.data.recipe
    errors = [
        rmse(np.vstack([_errors(outcome, name, outcome.round.training.fitted, repeat) for outcome in results.outcomes]))
        for repeat in range(1, recipe.candidates[name].repeats + 1)
    ]
    figures = {"repeats": len(errors), "mean RMSE": np.mean(errors, axis=0), "spread (SD)": np.std(errors, axis=0)}
    return Study("repeats", name, pd.DataFrame({"target": list(recipe.targets), **figures}))


def _outliers(results: Results, name: str) -> Study:
    """Held-out RMSE of the chosen settings, refitted with gross errors planted in the training targets."""
    outcome, recipe = results.outcomes[0], results.data.recipe
    training = outcome.round.training.fitted
    rows = jobs_of(training, name)[0].capped(np.arange(len(training)))
    count = min(recipe.candidates[name].planted_outliers, len(rows) // 4)
    random, spoiled = np.random.default_rng(recipe.seed), []
    for _ in range(_PLANTINGS):
        y = training.y.copy()
        sigmas = random.choice([-1, 1], (count, 1)) * random.uniform(*_OUTLIER_SIGMAS, (count, 1))
        y[random.choice(rows, count, replace=False)] += sigmas * (y - training.inputs.offset).std(axis=0)
        spoiled.append(rmse(_errors(outcome, name, replace(training, y=y))))
    clean = rmse(outcome.round.held_out.y - outcome.predictions[name])
    estimator = outcome.tuned[name].predictor.heads[0].estimator
    table = {
        "target": list(recipe.targets),
        "outliers": count,
        "RMSE": clean,
        "with outliers": np.mean(spoiled, axis=0),
        "rise (%)": 100 * (np.mean(spoiled, axis=0) / clean - 1),
        "rows in the basis": f"{len(estimator.basis_)} of {len(rows)}" if hasattr(estimator, "basis_") else "",
    }
    return Study("outliers", name, pd.DataFrame(table))


def _out_of_bag(results: Results, name: str) -> Study:
    """The declared inputs, ranked. As published, it is taken from all rows."""
    outcome, recipe = results.outcomes[0], results.data.recipe
    data = results.data if recipe.is_as_published else outcome.round.training.data
    tables = []
    for job, params in zip(jobs_of(data, name), outcome.tuned[name].params, strict=True):
        adapter, (X, y, *_) = job.fold(Part.whole(len(data)))
        forest = make_estimator(job.candidate, job.seed).set_params(**params).fit(X, y)
        assert adapter.preparation
        names = np.array(data.features.names)[adapter.columns[adapter.preparation.sources]]
        rises = pd.Series(oob_importance(forest, X, y, job.seed)).groupby(names).sum().sort_values(ascending=False)
        rises = rises[rises.index.isin(recipe.inputs)] if recipe.inputs else rises
        tables.append(pd.DataFrame({"target": job.title, "input": rises.index, "importance": rises.array}))
    return Study("oob_importance", name, pd.concat(tables))


def _picked_groups(results: Results, name: str) -> Study:
    """The course of the genetic search on the first round's training groups."""
    job = jobs_of(results.outcomes[0].round.training.fitted, name)[0]
    picked = job.pick(job.capped(np.arange(len(job.data))))
    generations = np.arange(len(picked.best_errors)) + 1
    table = {"generation": generations, "error": picked.best_errors, "groups": ", ".join(picked.groups)}
    return Study("picked_groups", name, pd.DataFrame(table))


def _errors(outcome: Outcome, name: str, training: Dataset, repeat: int = 0) -> np.ndarray:
    held_out, all_X = outcome.round.held_out, outcome.round.training.all_X
    return held_out.y - fit(training, name, outcome.tuned[name].params, all_X, repeat).predict(held_out.inputs)

"""The one pipeline from checked data to a scored model, for flows, notebooks and tests alike."""

from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from softgauge.data.account import as_shown
from softgauge.data.checked import CheckedData
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.refit import refit
from softgauge.evaluation.splits import HELD_OUT, Fold, Procedure
from softgauge.evaluation.tuning import tune
from softgauge.features.dataset import Dataset
from softgauge.papers.studies import Study, studies_of
from softgauge.pipeline.loading import history_of, load
from softgauge.pipeline.result import Result
from softgauge.pipeline.steps import Steps
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.diagnosis import diagnose
from softgauge.tables.source import Tables


def learn(data: CheckedData, procedure: Procedure = HELD_OUT, steps: Steps | None = None) -> Result:
    if problems := data.recipe.problems():
        raise InputError(f"The recipe does not hold without the optional columns that the table lacks. {problems}")
    steps = steps or Steps()
    with threadpool_limits(1, "blas"):  # the cores are busy with candidates, and one thread keeps sums reproducible
        diagnosis = steps.run("diagnose", partial(diagnose, data.kept, data.recipe))
        dataset = steps.run("derive features", partial(_dataset, data))
        folds = steps.run("split", partial(procedure.folds, dataset))
        evaluation = _tune_all(dataset, folds, steps)
        studies = _study_all(evaluation, steps)
        model = None if procedure.warning else steps.run("refit the winner", partial(refit, evaluation, data))
    return Result(data, procedure, diagnosis, evaluation, studies, model)


def rehearse(recipe: Recipe, tables: Tables) -> CheckedData:
    """Go as far as the split, which takes moments, so that a recipe that cannot train is refused as it is drafted."""
    data = load(recipe, tables)
    HELD_OUT.folds(_dataset(data))
    return data


def _dataset(data: CheckedData) -> Dataset:
    """Once the features are derived, times only label rows, so they are given as the plant's clock showed them."""
    dataset = Dataset.of(data, history_of(data.recipe))
    return replace(dataset, labels=as_shown(dataset.labels, data.clock))


def _tune_all(dataset: Dataset, folds: list[Fold], steps: Steps) -> Evaluation:
    names = list(dataset.recipe.candidates)
    work = [(f"tune {name}", partial(tune, dataset, fold, name)) for fold in folds for name in names]
    tuned = iter(steps.run_all("Tuning candidates", work))
    return Evaluation(dataset, folds, [{name: next(tuned) for name in names} for _ in folds])


def _study_all(evaluation: Evaluation, steps: Steps) -> list[Study]:
    names = [name for name, candidate in evaluation.data.recipe.candidates.items() if candidate.is_studied]
    work = [(f"study {name}", partial(studies_of, evaluation, name)) for name in names]
    return [study for studies in steps.run_all("Further comparisons", work) for study in studies]

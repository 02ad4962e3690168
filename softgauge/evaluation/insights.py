"""Each target's drivers and equation. The equation is scored as the model is, on rows that it did not see."""

import numpy as np

from softgauge.dynamics.equation import Equation
from softgauge.evaluation.drivers.in_rows import drivers_in_rows
from softgauge.evaluation.drivers.in_time import drivers_in_time
from softgauge.evaluation.equations import estimates_of, identify
from softgauge.evaluation.evaluation import Evaluation
from softgauge.features.dataset import Dataset
from softgauge.model.insight import Driver, Insight
from softgauge.model.predictor import Predictor
from softgauge.model.replayer import Replayer
from softgauge.statistics.rmse import rmse


def insight_into(evaluation: Evaluation, predictor: Predictor | Replayer, target: int) -> Insight:
    data, everything = evaluation.data, np.arange(len(evaluation.data))
    estimated, verdict = np.full(data.y.shape, np.nan), list(evaluation.verdict.values())[target]
    for fold in evaluation.folds:
        equation = own.equation if (own := identify(data, fold.train, target)) else _level(data, fold.train, target)
        estimated[fold.test, target] = estimates_of(equation, data[fold.test], target)
    found, drivers = identify(data, everything, target), list[Driver]()
    if found and not data.recipe.candidates[evaluation.choice.winner].is_naive:
        if found.samples:
            drivers = drivers_in_time(found)
        elif isinstance(predictor, Predictor):
            drivers = drivers_in_rows(predictor, data, target, verdict["rmse"])
    drivers.sort(key=lambda driver: -driver.effect)
    errors = rmse(data.errors(estimated))[target], verdict["rmse"], verdict["naive_rmse"]
    equation = found.equation if found else _level(data, everything, target)
    return Insight(drivers, equation, *errors, np.nanmean(data.y[:, target]))


def _level(data: Dataset, rows: np.ndarray, target: int) -> Equation:
    name, left = list(data.recipe.targets)[target], (data.y - data.inputs.offset)[rows, target]
    return Equation(name, np.nanmean(left), [], data.recipe.targets[name].reference, *data.recipe.targets[name].range)

"""The sections of a training's report."""

import numpy as np
import pandas as pd

from softgauge.data.checked import CheckedData
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.importance import selection_losses
from softgauge.model.model import Model
from softgauge.report import input_charts, verdict
from softgauge.report.canvas import with_unit
from softgauge.report.drivers import insights_of
from softgauge.report.error_charts import TargetCharts, fold_by_fold
from softgauge.report.page import Section
from softgauge.report.replay_charts import ReplayCharts
from softgauge.schemas.errors import listed
from softgauge.statistics.diagnosis import Diagnosis

_MOST_FINDINGS = 50
_LEAST_KMO = 0.5


def error_section(evaluation: Evaluation) -> Section:
    rule = verdict.rule_text(evaluation.data.recipe, evaluation.choice.baseline)
    said = f"RMSE is the size of a typical error on rows that it had not seen. The naive rule is {rule}."
    return Section("How wrong is it?", [said], [verdict.verdict_table(evaluation)])


def statistics(data: CheckedData, diagnosis: Diagnosis, evaluation: Evaluation, model: Model | None) -> list[Section]:
    targets = [_target(evaluation, name) for name in data.recipe.targets]
    return [*targets, _candidates(evaluation, model), _data(data), _components(diagnosis)]


def _data(data: CheckedData) -> Section:
    sentences = [sentence for account in data.accounts for sentence in account.sentences()]
    return Section("Data", sentences, [account.tally_table().head(_MOST_FINDINGS) for account in data.accounts])


def _components(diagnosis: Diagnosis) -> Section:
    figures = [input_charts.scree(diagnosis), input_charts.loadings(diagnosis)] if diagnosis.columns else []
    sentences = ["This is about the inputs alone, and says nothing of which ones matter.", *diagnosis.sentences()]
    if len(apart := diagnosis.kmo.per_column.loc[lambda kmo: kmo < _LEAST_KMO].sort_values()):
        sentences.append(f"PCA sums up {listed(apart.index)} poorly, with a KMO below {_LEAST_KMO}.")
    return Section("How the inputs move together", sentences, figures=figures)


def _candidates(evaluation: Evaluation, model: Model | None) -> Section:
    drivers = [driver.input for insight in insights_of(model).values() for driver in insight.drivers]
    key = (
        "'In cross-validation' is RMSE as a share of the naive rule's. It makes the choice, and is no score. "
        "The other columns are from held-out rows."
    )
    sentences = [*verdict.method(evaluation), key, *selection_losses(evaluation, drivers)]
    return Section("Candidates", sentences, [verdict.candidate_table(evaluation)], [fold_by_fold(evaluation)])


def _target(evaluation: Evaluation, name: str) -> Section:
    charts, unit = TargetCharts(evaluation, name), evaluation.data.recipe.targets[name].unit
    scores = pd.DataFrame([{"candidate": candidate, **by[name]} for candidate, by in evaluation.scores.items()])
    sentences = []
    if "mape" in scores and scores["mape"].isna().all() and (charts.measured == 0).any():
        sentences.append("MAPE is undefined, since some measured values are zero.")
    replayed = ReplayCharts(evaluation, name) if evaluation.replay else None
    figures = replayed.through_time() if replayed else [charts.in_order()]
    if np.isfinite(charts.measured).any():
        figures += [charts.histogram(), charts.against_measured(), *([replayed.by_age()] if replayed else [])]
    else:
        sentences.append("None of the held-out rows has a measurement of it, so it has no score.")
    return Section(f"Errors of {with_unit(name, unit)}", sentences, [scores.rename(columns=_metric_title)], figures)


def _metric_title(metric: str) -> str:
    titles = {"r2": "R²", "mape": "MAPE (%)"} | {name: name.upper() for name in ("rmse", "mae", "mse", "sse")}
    return titles.get(metric, metric.replace("within_", "share within ±").replace("_", " "))

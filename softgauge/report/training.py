"""The report of one training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from softgauge.data.checked import CheckedData
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.importance import input_importance, selection_losses
from softgauge.evaluation.splits import Procedure
from softgauge.papers.studies import Study
from softgauge.report import input_charts, verdict
from softgauge.report.canvas import with_unit
from softgauge.report.error_charts import TargetCharts, fold_by_fold
from softgauge.report.page import Page, Section
from softgauge.report.replay_charts import ReplayCharts
from softgauge.report.study_sections import study_sections, tuning_sections
from softgauge.statistics.diagnosis import Diagnosis

_MOST_FINDINGS = 50


def training_page(
    data: CheckedData,
    procedure: Procedure,
    diagnosis: Diagnosis,
    evaluation: Evaluation,
    studies: list[Study],
    status: Sequence[str],
) -> Page:
    recipe, importance = data.recipe, input_importance(evaluation)
    sections = [
        verdict_section(data, evaluation, status),
        _data(data),
        _components(diagnosis),
        _candidates(evaluation, importance),
        *(_target(evaluation, name, importance[name]) for name in recipe.targets),
        *study_sections(studies),
        *tuning_sections(evaluation),
    ]
    return Page(recipe.title or recipe.name, sections, training_warnings(data, procedure, diagnosis))


def training_warnings(data: CheckedData, procedure: Procedure, diagnosis: Diagnosis) -> list[str]:
    return list(filter(None, [verdict.SIMULATED * data.is_simulated, procedure.warning, *diagnosis.warnings()]))


def verdict_section(data: CheckedData, evaluation: Evaluation, status: Sequence[str]) -> Section:
    sentences = [verdict.headline(evaluation), *data.remarks, *verdict.caveats(evaluation), *status]
    return Section("Verdict", sentences, [verdict.verdict_table(evaluation)])


def _data(data: CheckedData) -> Section:
    sentences = [sentence for account in data.accounts for sentence in account.sentences()]
    return Section("Data", sentences, [account.tally_table().head(_MOST_FINDINGS) for account in data.accounts])


def _components(diagnosis: Diagnosis) -> Section:
    figures = [input_charts.scree(diagnosis), input_charts.loadings(diagnosis)] if diagnosis.columns else []
    if not diagnosis.kmo.undefined:
        figures.insert(1, input_charts.adequacy(diagnosis))
    return Section("Inputs", diagnosis.sentences(), figures=figures)


def _candidates(evaluation: Evaluation, importance: pd.DataFrame) -> Section:
    key = (
        "'In cross-validation' is RMSE as a share of the naive rule's. It makes the choice, and is no score. "
        "The other columns are from held-out rows."
    )
    sentences = [*verdict.method(evaluation), key, *selection_losses(evaluation, importance)]
    return Section("Candidates", sentences, [verdict.candidate_table(evaluation)], [fold_by_fold(evaluation)])


def _target(evaluation: Evaluation, name: str, importance: pd.Series) -> Section:
    charts, unit = TargetCharts(evaluation, name), evaluation.data.recipe.targets[name].unit
    scores = pd.DataFrame([{"candidate": candidate, **by[name]} for candidate, by in evaluation.scores.items()])
    sentences = []
    if "mape" in scores and scores["mape"].isna().all() and (charts.measured == 0).any():
        sentences.append("MAPE is undefined, since some measured values are zero.")
    replayed = ReplayCharts(evaluation, name) if evaluation.replay else None
    figures, tables = (
        replayed.through_time() if replayed else [charts.in_order()],
        [scores.rename(columns=_metric_title)],
    )
    if np.isfinite(charts.measured).any():
        figures += [charts.histogram(), charts.against_measured(), *([replayed.by_age()] if replayed else [])]
    else:
        sentences.append("None of the held-out rows has a measurement of it, so it has no score.")
    if importance.any():
        measure = with_unit("move for one standard deviation" if replayed else "rise in RMSE when shuffled", unit)
        figures.append(input_charts.importance(importance, f"{name}: what the winner leans on", measure))
    said, delays = replayed.delays() if replayed else ([], [])
    return Section(with_unit(name, unit), sentences + said, delays + tables, figures)


def _metric_title(metric: str) -> str:
    titles = {"r2": "R²", "mape": "MAPE (%)"} | {name: name.upper() for name in ("rmse", "mae", "mse", "sse")}
    return titles.get(metric, metric.replace("within_", "share within ±").replace("_", " "))

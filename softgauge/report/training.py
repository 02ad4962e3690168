"""The report of one training."""

import pandas as pd

from softgauge.evaluation.importance import selection_losses
from softgauge.evaluation.results import Results
from softgauge.evaluation.studies import Study
from softgauge.report import input_charts, verdict
from softgauge.report.canvas import with_unit
from softgauge.report.error_charts import TargetCharts, fold_by_fold
from softgauge.report.page import Page, Section
from softgauge.report.study_sections import study_sections, tuning_section
from softgauge.statistics.diagnosis import Diagnosis
from softgauge.tables.table import Table

_MOST_FINDINGS = 50


def training_page(
    table: Table,
    diagnosis: Diagnosis,
    results: Results,
    importance: pd.DataFrame,
    studies: list[Study],
    status: list[str],
) -> Page:
    """`status` says what became of the model."""
    recipe = table.recipe
    labels = {verdict.SIMULATED: table.is_simulated, verdict.AS_PUBLISHED: recipe.is_as_published}
    sections = [
        Section(
            "Verdict", [verdict.headline(results), *verdict.caveats(results), *status], [verdict.verdict_table(results)]
        ),
        data_section(table),
        _components(diagnosis),
        _candidates(results, importance),
        *(_target(results, name, importance[name]) for name in recipe.targets),
        *study_sections(studies),
        tuning_section(results),
    ]
    warnings = [label for label, applies in labels.items() if applies] + diagnosis.warnings()
    return Page(recipe.title or recipe.name, sections, warnings)


def data_section(table: Table) -> Section:
    sentences = [sentence for reading in table.readings for sentence in reading.sentences()]
    return Section("Data", sentences, [reading.tally_table().head(_MOST_FINDINGS) for reading in table.readings])


def _components(diagnosis: Diagnosis) -> Section:
    figures = [input_charts.scree(diagnosis), input_charts.loadings(diagnosis)] if diagnosis.columns else []
    if not diagnosis.kmo.undefined:
        figures.insert(1, input_charts.adequacy(diagnosis))
    return Section("Inputs", diagnosis.sentences(), figures=figures)


def _candidates(results: Results, importance: pd.DataFrame) -> Section:
    key = (
        "'In cross-validation' is RMSE as a share of the naive rule's. It makes the choice, and is no score. "
        "The other columns are from held-out rows."
    )
    sentences = [*verdict.method(results), key, *selection_losses(results, importance)]
    return Section("Candidates", sentences, [verdict.candidate_table(results)], [fold_by_fold(results)])


def _target(results: Results, name: str, importance: pd.Series) -> Section:
    charts, unit = TargetCharts(results, name), results.data.recipe.targets[name].unit
    scores = pd.DataFrame([{"candidate": candidate, **by[name]} for candidate, by in results.scores.items()])
    sentences = []
    if "mape" in scores and scores["mape"].isna().all():
        sentences.append("MAPE is undefined, since some measured values are zero.")
    figures = [charts.in_order(), charts.histogram(), charts.against_measured()]
    if importance.any():
        measure = with_unit("rise in RMSE when shuffled", unit)
        figures.append(input_charts.importance(importance, f"{name}: what the winner leans on", measure))
    return Section(with_unit(name, unit), sentences, [scores.rename(columns=_metric_title)], figures)


def _metric_title(metric: str) -> str:
    titles = {"r2": "R²", "mape": "MAPE (%)"} | {name: name.upper() for name in ("rmse", "mae", "mse", "sse")}
    return titles.get(metric, metric.replace("within_", "share within ±").replace("_", " "))

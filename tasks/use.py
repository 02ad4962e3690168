"""Putting the champion to work, and seeing how it fares."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from softgauge.evaluation.monitoring import Health, assess
from softgauge.features.loading import in_time_order, load_table
from softgauge.model.batch import Tally, predict_file
from softgauge.model.gauge import Gauge
from softgauge.model.rows import typed_rows
from softgauge.report.operations import monitoring_page
from softgauge.tables.arrival import unchanged
from softgauge.tables.source import Files
from softgauge.tasks.report import publish
from softgauge.tasks.step import progress, step
from softgauge.tracking.registry import find_version, load_model
from softgauge.tracking.runs import Run, key


@dataclass(frozen=True)
class HealthSummary:
    name: str
    version: int
    run_id: str
    rows: int
    outside_domain: float
    shifts: dict[str, float]
    errors: pd.DataFrame
    alarms: list[str]
    messages: list[str]
    report: Path


@step
def load_champion(name: str) -> tuple[int, Gauge]:
    version = int(find_version(name).version)
    return version, load_model(name, version)


@step
def write_predictions(run: Run, gauge: Gauge, files: Files, output: Path) -> Tally:
    tally = predict_file(gauge, files, output)
    run.log(params={"data": files.data, "output": output}, metrics=vars(tally))
    return tally


@step
def check_health(gauge: Gauge, files: Files) -> Health:
    progress.info("Reading %s", files.data.name)
    recipe = gauge.recipe
    with unchanged(files):
        # A ledger, or a join by position, makes sense only as training read it. Else bad rows must count too.
        as_in_training = recipe.demand or (files.others and recipe.position)
        rows = load_table(recipe, files).frame if as_in_training else typed_rows(gauge, files)[0]
    return assess(gauge, in_time_order(rows, recipe) if recipe.named("time") in rows else rows)


@step
def report_health(run: Run, gauge: Gauge, version: int, health: Health) -> tuple[HealthSummary, str]:
    """The summary for the terminal, and one for Prefect's page."""
    name, page = gauge.recipe.name, monitoring_page(gauge, version, health)
    live = {key(m, row["target"]): row[m] for row in health.errors.to_dict("records") for m in ("rmse", "coverage")}
    run.log(metrics={"rows": len(health.rows), "outside_domain": health.outside, "alarms": len(health.alarms), **live})
    run.log_table("shifts", health.shifts.rename_axis("input").reset_index(name="shift"))
    summary = HealthSummary(
        name=name,
        version=version,
        run_id=run.id,
        rows=len(health.rows),
        outside_domain=health.outside,
        shifts=health.shifts.to_dict(),
        errors=health.errors,
        alarms=health.alarms,
        messages=health.sentences(),
        report=publish(run, name, page),
    )
    return summary, page.markdown()

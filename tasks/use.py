"""Putting the champion to work, and seeing how it fares."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from softgauge.evaluation.monitoring import Health, assess
from softgauge.model.model import Model
from softgauge.pipeline.loading import rows_to_monitor
from softgauge.pipeline.predicting import Tally, predict_file
from softgauge.rejections import keep_rejected
from softgauge.report.operations import monitoring_page
from softgauge.tables.arrival import unchanged
from softgauge.tables.source import Files
from softgauge.tasks.step import progress, step
from softgauge.tracking.record import publish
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
def load_champion(name: str) -> tuple[int, Model]:
    version = int(find_version(name).version)
    return version, load_model(name, version)


@step
def write_predictions(run: Run, model: Model, files: Files, output: Path) -> Tally:
    tally = predict_file(model, files, output)
    run.log(params={"data": files.data, "output": output}, metrics=vars(tally))
    return tally


@step
def keep_outputs(run: Run, files: Files, written: list[Path]) -> None:
    run.log(params={"data": files.data, "output": written[0]})
    with run.artefacts() as folder:
        for path in written:
            shutil.copy(path, folder)


@step
def check_health(model: Model, files: Files) -> Health:
    progress.info("Reading %s", files.data.name)
    with unchanged(files):
        rows = rows_to_monitor(model, files, keep_rejected)
    return assess(model, rows)


@step
def report_health(run: Run, model: Model, version: int, health: Health) -> tuple[HealthSummary, str]:
    """The summary for the terminal, and one for Prefect's page."""
    name, page = model.recipe.name, monitoring_page(model, version, health)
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

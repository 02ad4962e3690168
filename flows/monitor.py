"""Watching a model in use."""

from pathlib import Path

from prefect import flow
from prefect.events import emit_event

from softgauge.flows.alarms import ALARM, model_resource
from softgauge.flows.liveness import watched
from softgauge.flows.recipes import MODEL
from softgauge.flows.tracked import show, tracked
from softgauge.flows.train import train
from softgauge.schemas.columns import FileOptions
from softgauge.tasks.ingest import files_for
from softgauge.tasks.use import HealthSummary, check_health, load_champion, report_health


@flow
@watched
def monitor(
    name: str,
    data: Path,
    joined: str = "",
    file: FileOptions | None = None,
    retrain_on: Path | None = None,
    retrain_recipe: str | None = None,
) -> HealthSummary:
    """Check new rows for drift and error. Past the recipe's limits, emit the event softgauge.model.alarm.

    Args:
        name: The model.
        data: Recent rows: a file, a folder whose newest table is taken, or live:JOB. Targets may be blank.
        joined: Where the recipe declares a join, the other file as ROLE=FILE.
        file: How to read the table, where that cannot be told from it.
        retrain_on: On an alarm, train on this table.
        retrain_recipe: The recipe file for that training. By default the champion's recipe is used.
    """
    version, model = load_champion(name)
    with files_for(model.recipe, data, file, joined) as files:
        health = check_health(model, files)
    with tracked(f"{name} in use", {"version": str(version)}) as run:
        summary, markdown = report_health(run, model, version, health)
        show(markdown, run)
    if health.alarms:
        emit_event(ALARM, model_resource(name), payload={"version": version, "alarms": health.alarms})
        if retrain_on:
            train(retrain_recipe or MODEL + name, retrain_on, joined, file, skip_unchanged=True)
    return summary

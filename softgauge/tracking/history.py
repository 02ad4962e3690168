"""Reading back what earlier runs logged."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException

from softgauge.schemas.errors import InputError
from softgauge.tracking.registry import champion, load_model, model_names, versions_of
from softgauge.tracking.runs import key
from softgauge.tracking.store import client, every

MEASURES = ["skill", "coverage", "seconds"]


def versions(names: list[str] | None = None) -> pd.DataFrame:
    """Every registered version with its run's figures, the oldest first."""
    rows = []
    for name in names or model_names():
        reigning, own = champion(name), versions_of(name)
        runs = _trainings([version.run_id for version in own])
        for version in own:
            run = runs.get(version.run_id)
            metrics, tags = (run.data.metrics, run.data.tags) if run else ({}, {})
            rows.append(
                {
                    "model": name,
                    "version": int(version.version),
                    "champion": bool(reigning and reigning.version == version.version),
                    "trained (UTC)": pd.Timestamp(version.creation_timestamp, unit="ms").floor("s"),
                    "data": tags.get("data", ""),
                    "winner": version.tags.get("winner", ""),
                    **{measure: metrics.get(measure, float("nan")) for measure in MEASURES},
                }
            )
    return pd.DataFrame(rows).sort_values(["model", "version"], ignore_index=True) if rows else pd.DataFrame()


def champion_errors() -> pd.DataFrame:
    """For each target of each champion, the held-out RMSE and the naive rule's, with their unit."""
    rows = []
    for name in model_names():
        if not (reigning := champion(name)):
            continue
        try:
            targets = load_model(name).recipe.targets
        except InputError:  # one model that no longer loads should not hide the others
            continue
        run = _trainings([reigning.run_id]).get(reigning.run_id)
        metrics = run.data.metrics if run else {}
        for target, spec in targets.items():
            own, naive = (metrics.get(key(metric, target), float("nan")) for metric in ("rmse", "naive_rmse"))
            rows.append({"model": name, "target": target, "unit": spec.unit, "rmse": own, "naive rule's rmse": naive})
    return pd.DataFrame(rows)


def is_trained_on(name: str, fingerprint: str) -> bool:
    """Whether the latest finished training had the same data and recipe, and there still is a champion."""
    finished = "tags.job = 'train' AND tags.protocol = 'held-out' AND attributes.status = 'FINISHED'"
    latest = next(_runs(name, finished), None)
    with suppress(InputError):
        return bool(latest and latest.data.tags.get("fingerprint") == fingerprint and load_model(name))
    return False


def mark_killed(flow_run: str) -> None:
    """End the runs that a dead flow run left open, its children too."""
    experiments = [experiment.experiment_id for experiment in every(client().search_experiments)]
    for run in client().search_runs(experiments, f"tags.prefect_flow_run = '{flow_run}'"):
        children = client().search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
        for left in (run, *children):
            if left.info.status == "RUNNING":
                client().set_terminated(left.info.run_id, "KILLED")


def _runs(experiment: str, condition: str) -> Iterator[Run]:
    """The latest first."""
    if found := client().get_experiment_by_name(experiment):
        yield from every(client().search_runs, [found.experiment_id], condition)


def _trainings(ids: list[str | None]) -> dict[str | None, Run]:
    """By id, even from an experiment that is renamed, deleted or another model's. One search brings its others."""
    runs: dict[str | None, Run] = {}
    for run_id in filter(None, ids):
        if run_id not in runs:
            with suppress(MlflowException, InputError):  # `mlflow gc` has taken it, or it is not ours to see
                runs[run_id] = run = client().get_run(run_id)
                if len(ids) > 1:
                    found = every(client().search_runs, [run.info.experiment_id], "tags.job = 'train'", ViewType.ALL)
                    runs |= {own.info.run_id: own for own in found}
    return runs

"""Writing to a run. Runs go by id, since MLflow's active run is not seen from other threads."""

import json
import re
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModel, LoggedModelOutput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from softgauge.tracking.faults import explained
from softgauge.tracking.folders import ROOT_TAG
from softgauge.tracking.store import artefact_root, client, is_served, store_lock

_LONGEST_KEY = 200


@dataclass(frozen=True)
class Run:
    id: str
    experiment: str

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, Any] | None = None,
        day: date | None = None,
    ) -> None:
        """An undefined metric is left out. Those of a `day` make a curve with the other days'."""
        step = (day - date(1970, 1, 1)).days if day else 0
        now = step * 86_400_000 if day else int(time.time() * 1000)
        client().log_batch(
            self.id,
            [Metric(name, float(value), now, step) for name, value in (metrics or {}).items() if np.isfinite(value)],
            [Param(name, str(value)) for name, value in (params or {}).items()],
            [RunTag(name, str(value)) for name, value in (tags or {}).items()],
        )

    def log_table(self, name: str, table: pd.DataFrame) -> None:
        """As a table that MLflow's UI can show."""
        client().log_table(self.id, table, f"{name}.json")

    def log_dataset(self, path: Path, digest: str, rows: int) -> None:
        source = json.dumps({"uri": str(path.resolve())})
        dataset = Dataset(path.name, digest[:32], "local", source, profile=json.dumps({"num_rows": rows}))
        client().log_inputs(self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])

    @contextmanager
    def artefacts(self) -> Iterator[Path]:
        """A folder whose files are logged when the block ends."""
        with TemporaryDirectory() as folder:
            yield Path(folder)
            client().log_artifacts(self.id, folder)

    def log_model(self, folder: Path) -> LoggedModel:
        """Beside the run, not in it: `mlflow gc` spares a logged model for as long as a version uses it."""
        logged = client().create_logged_model(self.experiment, "model", self.id)
        client().log_model_artifacts(logged.model_id, str(folder))
        client().log_outputs(self.id, [LoggedModelOutput(logged.model_id, step=0)])
        return client().finalize_logged_model(logged.model_id, "READY")

    def child(self, name: str, tags: Mapping[str, Any]) -> AbstractContextManager["Run"]:
        return _running(self.experiment, name, {"mlflow.parentRunId": self.id, **tags})


def start_run(experiment: str, name: str, tags: Mapping[str, Any]) -> AbstractContextManager[Run]:
    return _running(_experiment_id(experiment), name, tags)


def lasting_run(experiment: str, name: str, tags: Mapping[str, str]) -> Run:
    """The one run of that name, which is made if need be. It never shows as running, since no kill would end it."""
    experiment_id = _experiment_id(experiment)
    for found in client().search_runs([experiment_id], f"tags.lasting = '{key(name)}'", max_results=1):
        return Run(found.info.run_id, experiment_id)
    with _running(experiment_id, name, {**tags, "lasting": key(name)}) as run:
        return run


def key(*parts: str) -> str:
    """A name that MLflow accepts. A part that had to change gets a checksum, so that names stay distinct."""

    def safe(part: str) -> str:
        plain = re.sub(r"[^\w\- ]", "_", part)[: _LONGEST_KEY // len(parts)]
        return part if plain == part else f"{plain}-{zlib.crc32(part.encode()):08x}"

    return "/".join(map(safe, parts))


@contextmanager
def _running(experiment: str, name: str, tags: Mapping[str, Any]) -> Iterator[Run]:
    texts = {tag: str(value) for tag, value in tags.items()}
    run = Run(client().create_run(experiment, run_name=name, tags=texts).info.run_id, experiment)
    try:
        with explained():
            yield run
    except BaseException as error:
        with suppress(Exception):  # a full disk must not hide the first error
            client().set_terminated(run.id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    client().set_terminated(run.id)


def _experiment_id(name: str) -> str:
    connected = client()  # it takes the lock itself at first
    with store_lock():
        found = connected.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "active":
            return found.experiment_id
        if found:  # a deleted experiment keeps its name taken, and only an active one can be renamed
            connected.restore_experiment(found.experiment_id)
            connected.rename_experiment(found.experiment_id, f"{name} (deleted, {found.experiment_id})")
            connected.delete_experiment(found.experiment_id)
        tags = {"mlflow.experimentKind": "custom_model_development"} | (
            {} if is_served() else {ROOT_TAG: artefact_root()}
        )
        try:
            return connected.create_experiment(name, None if is_served() else f"{artefact_root()}/{quote(name)}", tags)
        except MlflowException:
            if found := connected.get_experiment_by_name(name):  # another machine came first
                return found.experiment_id
            raise

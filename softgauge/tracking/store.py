"""The MLflow store: the site's, or SQLite in the workspace."""

import os
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from sqlalchemy.exc import OperationalError

from softgauge.processes.process import refuse_silent_server, without_password
from softgauge.schemas.errors import InputError
from softgauge.workspace import Workspace, prepare_environment, tracking_uri

TRACKING_URI = "MLFLOW_TRACKING_URI"
_ARTEFACT_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def is_served() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def artefact_root() -> str:
    return Workspace().folder("artefacts").as_uri()


def client() -> MlflowClient:
    return _connect(tracking_uri())


@cache
def _connect(uri: str) -> MlflowClient:
    prepare_environment()
    if is_served():
        refuse_silent_server(TRACKING_URI)
        return MlflowClient(uri, uri)
    # Two first runs that create the store at once break it.
    with FileLock(Workspace().folder("locks") / "mlflow.lock"):
        try:
            connected = MlflowClient(uri, uri)
        except OperationalError as error:
            raise InputError(f"The MLflow store at {without_password(uri)} cannot be opened: {error.orig}") from None
        if not os.environ.get(TRACKING_URI):
            _follow_move(Workspace().folder() / "mlflow.db")
    return connected


def _follow_move(database: Path) -> None:
    """MLflow stores absolute addresses. Point them at the workspace's present place."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        ours = "SELECT DISTINCT value FROM experiment_tags WHERE key = 'softgauge.artefacts' AND value != ?"
        for (old,) in connection.execute(ours, [artefact_root()]).fetchall():
            for table, column in [*_ARTEFACT_COLUMNS, ("experiment_tags", "value")]:
                change = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                connection.execute(f"{change} WHERE instr({column}, :old) = 1", {"old": old, "new": artefact_root()})

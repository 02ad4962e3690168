"""Keeping a workspace's database true to its folder of artefacts. MLflow has no calls that change an address."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from mlflow.utils.file_utils import local_file_uri_to_path

ROOT_TAG = "softgauge.artefacts"
_TAGS = ["experiment_tags", "model_version_tags"]
_VERSIONS = [("model_versions", "source"), ("model_versions", "storage_location")]
_OTHERS = [("experiments", "artifact_location"), ("runs", "artifact_uri"), ("logged_models", "artifact_location")]


def bring_up_to_date(database: Path, root: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        with connection:
            _follow_move(connection, root)
        _take_models_out_of_runs(connection, root)


def _follow_move(connection: sqlite3.Connection, root: str) -> None:
    """MLflow stores absolute addresses. Point them at the workspace's present place."""
    ours = " UNION ".join(f"SELECT value FROM {table} WHERE key = :tag AND value != :root" for table in _TAGS)
    for (old,) in connection.execute(ours, {"tag": ROOT_TAG, "root": root}).fetchall():
        models = [root + own.removeprefix(old) for own in _models_under(connection, old)]
        if not models or any(_path(model).exists() for model in models):  # else they are another workspace's
            _readdress(connection, [*_VERSIONS, *_OTHERS, *((table, "value") for table in _TAGS)], old, root)


def _take_models_out_of_runs(connection: sqlite3.Connection, root: str) -> None:
    """Earlier releases kept a version's only files in its run, where `mlflow gc` deletes them with the run."""
    for old in _models_under(connection, root):
        if old.endswith("/artifacts/model") and _path(old).exists():
            experiment, _, run = old.removesuffix("/artifacts/model").rpartition("/")
            new = f"{experiment}/models/{run}"
            try:
                shutil.copytree(_path(old), _path(new), dirs_exist_ok=True)
            except OSError:  # on a full or read-only disk it still loads from its run
                return
            with connection:
                connection.execute(  # the experiment's own tag may go, and a later move must still be followed
                    "INSERT OR REPLACE INTO model_version_tags (workspace, name, version, key, value) "
                    "SELECT workspace, name, version, ?, ? FROM model_versions WHERE storage_location = ?",
                    [ROOT_TAG, root, old],
                )
                _readdress(connection, _VERSIONS, old, new)


def _models_under(connection: sqlite3.Connection, root: str) -> list[str]:
    query = (
        "SELECT DISTINCT storage_location FROM model_versions "
        "WHERE instr(storage_location, ?) = 1 AND current_stage != 'Deleted_Internal'"
    )
    return [address for (address,) in connection.execute(query, [f"{root}/"])]


def _readdress(connection: sqlite3.Connection, columns: list[tuple[str, str]], old: str, new: str) -> None:
    for table, column in columns:
        change = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
        connection.execute(f"{change} WHERE instr({column} || '/', :old || '/') = 1", {"old": old, "new": new})


def _path(address: str) -> Path:
    return Path(local_file_uri_to_path(address))

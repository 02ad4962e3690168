"""Where the servers of a running `softgauge up` are, so that other commands can use them."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from softgauge.processes.process import without_password
from softgauge.schemas.errors import InputError
from softgauge.workspace import Workspace


@contextmanager
def only_up() -> Iterator[None]:
    """Held for as long as `up` runs. The system lets go of it however the process ends."""
    try:
        held = _lock().acquire(timeout=1)
    except Timeout:
        where = ", ".join(running_servers().values()) or "it is starting"
        raise InputError(f"`softgauge up` already runs in this workspace: {where}") from None
    with held:
        _file().unlink(missing_ok=True)
        yield


def announce(**addresses: str) -> None:
    scratch = _file().with_suffix(".new")
    scratch.write_text(json.dumps(addresses), "utf-8")
    scratch.replace(_file())


def running_servers() -> dict[str, str]:
    try:
        with _lock().acquire(timeout=0):
            return {}
    except Timeout:
        return json.loads(_file().read_text("utf-8")) if _file().exists() else {}


def mlflow_page(path: str) -> str | None:
    """The address of a page of MLflow's UI, in its view for model training."""
    configured = os.environ.get("MLFLOW_TRACKING_URI", "")
    served = without_password(configured) if configured.startswith("http") else running_servers().get("mlflow")
    base = Workspace().mlflow_ui or served
    return f"{base.rstrip('/')}/#/{path}?workflowType=machine_learning" if base else None


def journal_file() -> Path:
    """The runner writes to it when a run starts or ends."""
    return Workspace().folder("logs") / "runs.log"


def _lock() -> FileLock:
    return FileLock(Workspace().folder("locks") / "up.lock")


def _file() -> Path:
    return Workspace().folder("locks") / "servers.json"

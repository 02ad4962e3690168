"""Knowing which runs are dead. After `kill -9`, Prefect and MLflow would both show them as running for ever."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ParamSpec, TypeVar
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from softgauge.workspace import Workspace

P = ParamSpec("P")
R = TypeVar("R")


def watched(function: Callable[P, R]) -> Callable[P, R]:
    """Hold a lock named after the flow run while it runs, and clear up after dead runs first.

    The system lets go of a lock however its process ends, so a marker whose lock is free tells of a dead run.
    """

    @functools.wraps(function)
    def run(*arguments: P.args, **named: P.kwargs) -> R:
        marker = Workspace().folder("locks", "runs") / f"{flow_run.id}.run"
        with FileLock(marker.with_suffix(".lock")):
            marker.touch()
            bury_dead_runs()
            result = function(*arguments, **named)  # after an error the marker stays, in case the end was not recorded
            marker.unlink()
        marker.with_suffix(".lock").unlink(missing_ok=True)
        return result

    return run


def bury_dead_runs() -> None:
    for marker in Workspace().folder("locks", "runs").glob("*.run"):
        with suppress(Timeout):
            with FileLock(marker.with_suffix(".lock"), timeout=0):
                _bury(marker)
            marker.with_suffix(".lock").unlink(missing_ok=True)


def _bury(marker: Path) -> None:
    from softgauge.tracking.history import mark_killed  # the idle runner does without MLflow's memory

    if marker.exists():
        mark_killed(marker.stem)
        with get_client(sync_client=True) as prefect, suppress(ObjectNotFound):
            state = prefect.read_flow_run(UUID(marker.stem)).state
            if state and not state.is_final():
                prefect.set_flow_run_state(marker.stem, Crashed(message="Its process has died."), force=True)
        marker.unlink()

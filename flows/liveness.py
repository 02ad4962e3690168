"""What all flows share, and knowing which runs are dead. After `kill -9`, they would show as running for ever."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound, Pause
from prefect.logging import get_run_logger
from prefect.runtime import flow_run
from prefect.states import Crashed, Failed

from softgauge.flows.refusals import advice, as_meant, is_refusal
from softgauge.workspace import Workspace

P = ParamSpec("P")
R = TypeVar("R")


def watched(function: Callable[P, R]) -> Callable[P, R]:
    """Hold a lock named after the flow run while it runs, and clear up after dead runs first.

    The system lets go of a lock however its process ends, so a marker whose lock is free tells of a dead run.
    A refusal ends the run with advice as its message. Prefect then raises it to a caller.
    """

    @functools.wraps(function)
    def run(*arguments: P.args, **named: P.kwargs) -> Any:
        marker = Workspace().folder("locks", "runs") / f"{flow_run.id}.run"
        with FileLock(marker.with_suffix(".lock")):
            marker.touch()
            try:  # after any other error the marker stays, in case the end was not recorded
                bury_dead_runs()
                result = function(*map(as_meant, arguments), **{key: as_meant(named[key]) for key in named})
            except Exception as error:
                if not is_refusal(error):
                    raise
                get_run_logger().error("%s", error)
                return Failed(message=advice(error), data=error)
            except Pause:  # it will come back in another process
                marker.unlink()
                raise
            marker.unlink()
        with suppress(PermissionError):  # Windows cannot delete it while another run is trying it
            marker.with_suffix(".lock").unlink(missing_ok=True)
        return result

    return run


def bury_dead_runs() -> None:
    for marker in Workspace().folder("locks", "runs").glob("*.run"):
        with suppress(Timeout, PermissionError):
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

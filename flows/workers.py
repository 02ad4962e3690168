"""Where a flow's submitted tasks run."""

from typing import Any

from joblib import cpu_count
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from softgauge.schemas.errors import InputError
from softgauge.workspace import Workspace


def task_runner() -> TaskRunner[Any]:
    """A Dask cluster if SOFTGAUGE_DASK_ADDRESS names its scheduler, and else this machine's cores."""
    if not (address := Workspace().dask_address):
        return ThreadPoolTaskRunner(max_workers=cpu_count())
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("SOFTGAUGE_DASK_ADDRESS needs softgauge installed with its extra [dask].") from None
    return DaskTaskRunner(address=address)

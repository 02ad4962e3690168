"""Where a flow's submitted tasks run."""

from typing import Any

from joblib import cpu_count
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from softgauge.workspace import Workspace

_AT_ONCE_ON_DASK = 256


def task_runner() -> TaskRunner[Any]:
    """A thread for each core. With a Dask cluster, the threads only wait for its workers."""
    return ThreadPoolTaskRunner(max_workers=_AT_ONCE_ON_DASK if Workspace().dask_address else cpu_count())

"""What all tasks share, and the library's steps as tasks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from threadpoolctl import threadpool_limits

from softgauge.pipeline.steps import Steps
from softgauge.schemas.errors import InputError
from softgauge.workspace import Workspace

T = TypeVar("T")

# By default Prefect would hash every table that a task is given.
step = task(cache_policy=NO_CACHE, persist_result=False)

progress = logging.getLogger("softgauge")
progress.setLevel(logging.INFO)


class AsTasks(Steps):
    """Steps that run side by side go to this machine's cores, or to a Dask cluster."""

    def run(self, name: str, work: Callable[[], T]) -> T:
        progress.info("Step: %s", name)
        return _work.with_options(name=name)(work)

    def run_all(self, doing: str, named_work: Sequence[tuple[str, Callable[[], T]]]) -> list[T]:
        results: list[T] = []
        with _workers() as do:
            futures = [_work.with_options(name=name).submit(partial(do, work)) for name, work in named_work]
            for future in futures:
                progress.info("%s: %d of %d done", doing, len(results), len(futures))
                results.append(future.result())
        return results


@step
def _work(work: Callable[[], T]) -> T:
    return work()


@contextmanager
def _workers() -> Iterator[Callable[[Callable[[], Any]], Any]]:
    """Dask gets the bare work, and its task stays here. So workers need no way to Prefect, which may be on loopback."""
    if not (address := Workspace().dask_address):
        yield _work_on_one_core
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("SOFTGAUGE_DASK_ADDRESS needs softgauge installed with its extra [dask].") from None
    with Client(address, set_as_default=False) as dask:
        yield lambda work: dask.submit(_work_on_one_core, work, pure=False).result()


def _work_on_one_core(work: Callable[[], T]) -> T:
    threadpool_limits(1, "blas")  # a Dask worker does not inherit the pipeline's limit
    return work()

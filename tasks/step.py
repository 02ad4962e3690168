"""What all tasks share, and the library's steps as tasks."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from threadpoolctl import threadpool_limits

from softgauge.pipeline.steps import Steps

T = TypeVar("T")

# By default Prefect would hash every table that a task is given.
step = task(cache_policy=NO_CACHE, persist_result=False)

progress = logging.getLogger("softgauge")
progress.setLevel(logging.INFO)


class AsTasks(Steps):
    """Steps that run side by side go to the flow's task runner, which may be a Dask cluster."""

    def run(self, name: str, work: Callable[[], T]) -> T:
        progress.info("Step: %s", name)
        return _work.with_options(name=name)(work)

    def run_all(self, doing: str, named_work: Sequence[tuple[str, Callable[[], T]]]) -> list[T]:
        futures = [_work_on_one_core.with_options(name=name).submit(work) for name, work in named_work]
        results: list[T] = []
        for future in futures:
            progress.info("%s: %d of %d done", doing, len(results), len(futures))
            results.append(future.result())
        return results


@step
def _work(work: Callable[[], T]) -> T:
    return work()


@step
def _work_on_one_core(work: Callable[[], T]) -> T:
    threadpool_limits(1, "blas")  # a Dask worker does not inherit the pipeline's limit
    return work()

"""What all tasks share."""

import logging
from collections.abc import Sequence
from typing import TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture

# By default Prefect would hash every table that a task is given.
step = task(cache_policy=NO_CACHE, persist_result=False)

progress = logging.getLogger("softgauge")
progress.setLevel(logging.INFO)

T = TypeVar("T")


def gathered(futures: Sequence[PrefectFuture[T]], doing: str) -> list[T]:
    results: list[T] = []
    for future in futures:
        progress.info("%s: %d of %d done", doing, len(results), len(futures))
        results.append(future.result())
    return results

"""How the pipeline's steps are run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

T = TypeVar("T")


class Steps:
    """Runs them in this process. A flow passes a subclass that makes each one a Prefect task."""

    def run(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def run_all(self, doing: str, named_work: Sequence[tuple[str, Callable[[], T]]]) -> list[T]:
        """Side by side."""
        with ThreadPoolExecutor(cpu_count()) as pool:
            return list(pool.map(lambda pair: self.run(*pair), named_work))

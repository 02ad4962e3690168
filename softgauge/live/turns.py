"""Letting jobs do hungry work one after the other, so that their memory does not add up."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition


class Turns:
    """A lock that lapses after some seconds, since a job that hangs must not hold up the others."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._until, self._changed = seconds, 0.0, Condition()

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self._changed:
            while (left := self._until - time.monotonic()) > 0:
                self._changed.wait(left)
            self._until = own = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._changed:
                if self._until == own:
                    self._until = 0
                    self._changed.notify()

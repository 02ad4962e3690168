"""What is amiss with a job. Each trouble is logged when it starts and ends, and raises an alarm once it lasts."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, TypeVar

from softgauge.links.secrets import without_secrets

log = logging.getLogger("softgauge.live")
T = TypeVar("T")

_LONGEST_REST = 60  # seconds


def described(error: BaseException) -> str:
    """In one line, without the statement or the parameters that a database's error carries."""
    text = " ".join(str(getattr(error, "orig", None) or error).split())
    return without_secrets(text or type(error).__name__)[:600]


class Troubles:
    def __init__(self, job: str, lasting: float, raise_alarm: Callable[[str], None]) -> None:
        self._job, self._lasting, self._raise_alarm = job, lasting, raise_alarm
        self.texts, self._since, self._raised = dict[str, str](), dict[str, float](), set[str]()

    def lasted(self, matter: str) -> float:
        return time.monotonic() - self._since.get(matter, float("inf"))

    def note(self, matter: str, text: str | None, lasting: float = 0) -> None:
        """A text of None says that the matter is in order."""
        if text is None:
            if self.texts.pop(matter, None):
                log.info("%s: %s is in order again.", self._job, matter)
                del self._since[matter]
                self._raised.discard(matter)
            return
        if matter not in self.texts:
            log.warning("%s: %s: %s", self._job, matter, text)
            self._since[matter] = time.monotonic()
        self.texts[matter] = text
        if matter not in self._raised and self.lasted(matter) >= max(lasting, self._lasting):
            with suppress(Exception):  # as on a full disk, and then it is tried again
                self._raise_alarm(f"{matter}: {text}")
                self._raised.add(matter)


class Unavailable(Exception):
    """A link has failed, and its trouble is noted."""


class Connection(Generic[T]):
    """A link that is opened when it is needed, and again after an error. One that fails slowly gets a rest."""

    def __init__(self, matter: str, opener: Callable[[], T], troubles: Troubles) -> None:
        self.matter, self._opener, self._troubles = matter, opener, troubles
        self._link: Any = None
        self._rests_until = 0.0

    @contextmanager
    def used(self) -> Iterator[T]:
        if (started := time.monotonic()) < self._rests_until:
            raise Unavailable
        try:
            self._link = self._link or self._opener()
            yield self._link
        except Exception as error:
            self.close()
            self._troubles.note(self.matter, described(error))
            self._rests_until = started + min(_LONGEST_REST, 5 * (time.monotonic() - started))
            raise Unavailable from None
        self._troubles.note(self.matter, None)

    def close(self) -> None:
        link, self._link = self._link, None
        with suppress(Exception):
            link.close()

"""A server as a child process on loopback, and asking whether a server answers."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from softgauge.schemas.errors import InputError
from softgauge.workspace import Workspace

LOOPBACK = "127.0.0.1"
LOCAL_HOSTS = (LOOPBACK, "localhost", "::1")
_START_SECONDS = 180
if sys.platform == "win32":
    _OWN_GROUP = subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _OWN_GROUP = 0


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen
    log: Path

    def check(self) -> None:
        if self.process.poll() is not None:
            raise ChildProcessError(f"The {self.name} process has stopped. Its log is {self.log}")

    def wait_for(self, url: str) -> None:
        self.wait_until(lambda: is_listening(url) and answers(url))

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise ChildProcessError(f"The {self.name} process does not answer. Its log is {self.log}")
            time.sleep(0.05)


@contextmanager
def child(name: str, module_and_arguments: list[str], environment: Mapping[str, str]) -> Iterator[Child]:
    log = Workspace().folder("logs") / f"{name}.log"
    with log.open("ab") as output:
        # In a session of its own, or on Windows a group, Ctrl-C leaves it up for long enough to record the run's end.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "softgauge.processes.tether", *module_and_arguments],
            env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace", **environment},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=_OWN_GROUP,
        )
    try:
        yield Child(name, process, log)
    finally:
        process.communicate()  # closes its input, at which it stops


def free_port(wanted: int = 0, host: str = LOOPBACK) -> int:
    try:
        with socket.create_server((host, wanted), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {wanted} on {host} is taken or cannot be used. Choose another. ({error})") from None


def is_listening(url: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, urlsplit(url).port)) == 0


def answers(url: str) -> bool:
    """Whether a server is there. Certificates and passwords are for its own client to settle."""
    try:
        return httpx.get(url, timeout=5, verify=False).status_code < 500
    except (httpx.HTTPError, httpx.InvalidURL):
        return False


def refuse_silent_server(variable: str) -> None:
    """A configured server that is down is an error, never a reason to use another store."""
    url = os.environ[variable]
    if not answers(f"{url.rstrip('/')}/health"):
        raise InputError(f"The server at {without_password(url)} ({variable}) does not answer.")


def refuse_closed_port(address: str, variable: str) -> None:
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    try:
        socket.create_connection((parts.hostname, parts.port or 0), timeout=5).close()
    except (OSError, ValueError):
        raise InputError(f"The server at {address} ({variable}) does not answer.") from None


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

"""Real servers in processes of their own."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest


def eventually(ask, seconds=120):
    deadline = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < deadline, "It never came to pass."
        time.sleep(0.2)
    return answer


@contextmanager
def started(command, environment, **options):
    """Stops it with Ctrl-C at the end, and checks that nothing it started lives on."""
    if sys.platform == "win32":
        pytest.skip("Windows cannot send Ctrl-C to one process")
    with subprocess.Popen([str(part) for part in command], env=environment, text=True, **options) as process:
        try:
            yield process
        finally:
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.send_signal(signal.SIGINT)
            process.wait(60)
    eventually(lambda: all_gone(children), 30)


def all_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))

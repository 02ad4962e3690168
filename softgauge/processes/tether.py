"""Run a module for as long as standard input stays open: `python -m softgauge.processes.tether MODULE …`.

The system closes the pipe however the parent ends, `kill -9` included, so no server outlives its command.
"""

import os
import runpy
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

from softgauge.startup import collect_garbage_rarely

_GRACE_SECONDS = 5


def _take_pipe() -> int:
    """On Windows, loading a library or starting a process hangs while another thread reads standard input."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    this = psutil.Process()
    children = this.children(recursive=True)
    for process in children:
        with suppress(psutil.Error):
            process.terminate()
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGTERM)  # there, `terminate` kills at once and runs no handler
    else:
        this.terminate()
    time.sleep(_GRACE_SECONDS)
    for process in [*children, this]:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    collect_garbage_rarely()
    threading.Thread(target=_end_with_parent, args=[_take_pipe()], daemon=True).start()
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)

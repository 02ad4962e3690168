"""Run a module for as long as standard input stays open: `python -m softgauge.processes.tether MODULE …`.

The system closes the pipe however the parent ends, `kill -9` included, so no server outlives its command.
"""

import os
import runpy
import sys
import threading
import time
from contextlib import suppress

import psutil

from softgauge.startup import collect_garbage_rarely

_GRACE_SECONDS = 5


def _end_with_parent() -> None:
    os.read(0, 1)
    this = psutil.Process()
    children = this.children(recursive=True)
    for process in [*children, this]:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    time.sleep(_GRACE_SECONDS)
    for process in [*children, this]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    collect_garbage_rarely()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)

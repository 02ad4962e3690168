"""Timing calls and commands, and writing results down."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import psutil

import softgauge

SOFTGAUGE = [sys.executable, "-m", "softgauge"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    output: str


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - started, result


def tree_megabytes(pid: int) -> float:
    """The resident memory of a process and all its children."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return sum(process.memory_info().rss for process in [root, *root.children(recursive=True)]) / 1e6
    return 0


def environment(home: Path) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "MLFLOW_"))}
    return own | {"SOFTGAUGE_HOME": str(home)}


def command(home: Path, *arguments: object) -> Cost:
    """Run softgauge as a user would, in the workspace `home`."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(
            [*SOFTGAUGE, *map(str, arguments)], env=environment(home), stdout=output, stderr=errors
        )
        while process.poll() is None:
            peak = max(peak, tree_megabytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.01 if time.perf_counter() < started + 0.5 else 0.1)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(errors.read())
        return Cost(seconds, peak, output.read())


def rmse(measured: Any, predicted: Any) -> float:
    return float(np.sqrt(np.mean((np.asarray(measured) - np.asarray(predicted)) ** 2)))


def markdown(rows: list[dict[str, Any]] | pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return "" if np.isnan(value) else f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"

    table = pd.DataFrame(rows)
    lines = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


@contextmanager
def peer(python: Path, **request: Any) -> Iterator[tuple[Iterator[Any], Callable[[Any], None]]]:
    """A job of peers.py: its answers, and a function that replies to it."""
    script, pipe = Path(__file__).with_name("peers.py"), subprocess.PIPE
    with subprocess.Popen([python, "-P", "-W", "ignore", script], stdin=pipe, stdout=pipe, text=True) as process:

        def reply(message: Any) -> None:
            print(json.dumps(message), file=process.stdin, flush=True)

        reply(request)
        yield map(json.loads, process.stdout), reply
    if process.returncode:
        raise RuntimeError(f"The peers' job '{request['job']}' failed.")


@dataclass(frozen=True)
class Setting:
    """The folder of real tables, the peers' interpreter, and a scratch folder."""

    data: Path
    peers: Path
    scratch: Path

    def run(self, *arguments: object) -> Cost:
        return command(self.scratch / "home", *arguments)


def champion(setting: Setting, name: str) -> Any:
    os.environ["SOFTGAUGE_HOME"] = str(setting.scratch / "home")
    return softgauge.load_model(name)


def median_milliseconds(call: Callable[..., Any], *arguments: Any) -> float:
    return 1000 * float(np.median([timed(call, *arguments)[0] for _ in range(300)]))

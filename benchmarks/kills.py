"""Killing a training at random moments."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import pandas as pd

from benchmarks.measure import SOFTGAUGE, Setting, champion, environment, markdown
from softgauge import load_model
from softgauge.processes.orchestrator import orchestrator
from softgauge.tracking.history import versions

KILLS = 20
RECIPE = """format = 1
name = "killed"
targets = { y = {} }
columns = { x = {} }
candidates = { naive = { model = "mean" }, linear = { model = "linear" } }
"""
METHOD = f"""## Kills

`train` gets `kill -9` {KILLS} times, each at a random moment between reading its table and its usual end. Each
table is new and would be promoted. After each kill, every registered version must load and answer as before.
"""


def run(setting: Setting) -> str:
    home, recipe, data = (setting.scratch / name for name in ("home", "recipe.toml", "data.csv"))
    recipe.write_text(RECIPE)
    random, known, answered, reached = np.random.default_rng(0), {}, 0, []
    os.environ |= {"SOFTGAUGE_HOME": str(home), "PREFECT_HOME": str(home / "prefect")}

    def train(slope: int, seconds: float | None) -> float:
        x = random.normal(size=200)
        pd.DataFrame({"x": x, "y": slope * x + random.normal(0, 0.1, 200)}).to_csv(data, index=False)
        os.utime(data, (0, 0))
        own = environment(home) | {"PREFECT_API_URL": os.environ["PREFECT_API_URL"]}
        with subprocess.Popen(
            [*SOFTGAUGE, "train", recipe, data], env=own, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            next(line for line in process.stderr if line.startswith("Reading"))
            started = time.perf_counter()
            if seconds is not None:
                time.sleep(seconds)
                process.kill()
                last = process.stderr.read().strip().rpartition("\n")[2]
                reached.append(last.removeprefix("Step: ").partition(":")[0] or "Reading")
            process.communicate()
            return time.perf_counter() - started

    with orchestrator() as wait:
        wait()
        usual = min(train(slope, None) for slope in (1, 2))
        for slope in range(3, 3 + KILLS):
            train(slope, random.uniform(0, usual))
            live = champion(setting, "killed").predict({"x": 1})["y_pred"][0]
            now = {v: load_model("killed", v).predict({"x": 1})["y_pred"][0] for v in versions(["killed"])["version"]}
            answered += live in now.values() and known.items() <= now.items()
            known = now
        train(99, None)
    figures = {
        "kills after which the champion answered, with nothing lost": f"{answered} of {KILLS}",
        "the step that each kill hit": ", ".join(
            f"{step} {n}" for step, n in pd.Series(reached).value_counts().items()
        ),
        "MLflow's runs left running after the next training": _count(
            home / "mlflow.db", "runs WHERE status = 'RUNNING'"
        ),
        "Prefect's": _count(home / "prefect/prefect.db", "flow_run WHERE state_type = 'RUNNING'"),
    }
    return f"{METHOD}\n{markdown([{'measure': name, 'figure': figure} for name, figure in figures.items()])}"


def _count(database: object, rows: str) -> int:
    with closing(sqlite3.connect(str(database))) as connection:
        return connection.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

"""Reading and validating against `pandas.read_csv`, each in a fresh process."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Setting, environment, markdown
from softgauge.simulators.strip_width import simulate

METHOD = """## Reading

Simulated strips, 56 number columns. softgauge finds the dialect and header, converts, and validates with pandera;
`pandas.read_csv` only reads. Seconds and added peak memory, without imports, as the best of five runs.
"""
_SCRIPT = """
import json, pathlib, sys, time
import pandas
from softgauge.pipeline.loading import load
from softgauge.schemas.loading import load_recipe
from softgauge.tables.source import Files
import psutil
path, recipe = pathlib.Path(sys.argv[2]), load_recipe("strip-width")
started, before = time.perf_counter(), psutil.Process().memory_info().rss
pandas.read_csv(path) if sys.argv[1] == "pandas" else load(recipe, Files(path))
peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
print(json.dumps([time.perf_counter() - started, (peak - before) / 1e6]))
"""
LONG_METHOD = """A historian's long export of five million readings (tag, time, value and quality), read into a column
of numbers for each tag by `read_table`, and by `pandas.read_csv`, `pivot` and `to_datetime`. Seconds on the clock and
of all processors together, as the best of three runs that take turns.
"""
_LONG_SCRIPT = """
import json, sys, time
import pandas
from softgauge import read_table
started, used = time.perf_counter(), time.process_time()
if sys.argv[1] == "pandas":
    table = pandas.read_csv(sys.argv[2]).pivot(index="Time", columns="Tag", values="Value")
    table.index = pandas.to_datetime(table.index)
else:
    table = read_table(sys.argv[2])
taken = [time.perf_counter() - started, time.process_time() - used]
assert table.select_dtypes("number").count().sum() == 5_000_000
print(json.dumps(taken))
"""


def run(setting: Setting) -> str:
    path, rows = setting.scratch / "strips.csv", []
    header, body = simulate(100_000).select_dtypes("number").to_csv(index=False).split("\n", 1)
    for copies in (1, 10):
        path.write_text(f"{header}\n{body * copies}")
        row = {"rows": f"{100_000 * copies:,}"}
        for reader in ("softgauge", "pandas"):
            command = [sys.executable, "-P", "-c", _SCRIPT, reader, path]
            runs = [json.loads(subprocess.check_output(command, env=environment(setting.scratch))) for _ in range(5)]
            row[f"{reader}, s"], row[f"{reader}, MB"] = min(runs)
        rows.append(row | {"time as a share of pandas'": row["softgauge, s"] / row["pandas, s"]})
    return f"{METHOD}\n{markdown(rows)}\n{long_export(setting.scratch)}"


def long_export(scratch: Path) -> str:
    path, tags, moments = scratch / "long.csv", 50, 100_000
    readings = {
        "Tag": np.tile([f"FI{n:03}.PV" for n in range(tags)], moments),
        "Time": pd.date_range("2024-01-01", periods=moments, freq="min").astype("str").repeat(tags),
        "Value": np.random.default_rng(0).normal(100, 10, tags * moments).round(3),
        "Quality": 192,
    }
    pd.DataFrame(readings).to_csv(path, index=False)
    runs: dict[str, list] = {"softgauge": [], "pandas": []}
    for reader in [*runs] * 3:
        command = [sys.executable, "-P", "-c", _LONG_SCRIPT, reader, path]
        runs[reader].append(json.loads(subprocess.check_output(command, env=environment(scratch))))
    ours, theirs = (np.min(seconds, axis=0) for seconds in runs.values())
    rows = [
        {"seconds": kind, "softgauge": own, "pandas": other, "as a share of pandas'": own / other}
        for kind, own, other in zip(("on the clock", "of the processors"), ours, theirs, strict=True)
    ]
    return f"{LONG_METHOD}\n{markdown(rows)}"

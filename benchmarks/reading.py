"""Reading and validating against `pandas.read_csv`, each in a fresh process."""

import json
import subprocess
import sys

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
    return f"{METHOD}\n{markdown(rows)}"

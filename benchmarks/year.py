"""Training and replaying a year of a large historian."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.measure import Setting, markdown
from softgauge.tables.writer import write_table

MINUTES, TAGS, RESULTS = 525_600, 100, 2_000
METHOD = f"""## A year of minutes

A simulated history of {MINUTES:,} rows and {TAGS} tags in a CSV file, with {RESULTS:,} results and a drafted recipe.
`predict` answers for every row of the history.
"""


def run(setting: Setting) -> str:
    history, lab, recipe, out = (setting.scratch / name for name in ("history.csv", "lab.csv", "r.toml", "out.csv"))
    random, time = np.random.default_rng(0), pd.date_range("2025-01-01", periods=MINUTES, freq="min")
    tags = 50 + lfilter([0.05], [1, -0.998], random.normal(size=(TAGS, MINUTES)))
    rows = np.sort(random.choice(np.arange(400, MINUTES), RESULTS, replace=False))
    results = tags[3, rows - 90] + tags[40, rows - 300] ** 2 / 200 + random.normal(0, 0.1, RESULTS)
    write_table(history, pd.DataFrame(tags.T.round(3)).add_prefix("tag").assign(time=time))
    write_table(lab, pd.DataFrame({"time": time[rows], "q": results}))
    both = lab, "--with", f"process={history}"
    costs = {
        "init": setting.run("init", *both, "--name", "year", "--target", "q", "--result-delay", 120, "-o", recipe),
        "train": setting.run("train", recipe, *both),
        "predict": setting.run("predict", "year", history, "--with", f"lab={lab}", "-o", out),
    }
    table = [{"command": f"`{name}`", "seconds": cost.seconds, "MB": cost.megabytes} for name, cost in costs.items()]
    return f"{METHOD}\n{markdown(table)}"

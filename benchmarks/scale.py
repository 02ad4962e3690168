"""How `train` and `predict` grow with the table."""

import json

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

from benchmarks.measure import Setting, champion, markdown, median_milliseconds

COLUMNS = 50
PREDICTED_ROWS = 300_000
METHOD = f"""## Large tables

A drafted recipe on {COLUMNS} simulated inputs and one target (Friedman 1). `predict` is the whole command on a
CSV file of {PREDICTED_ROWS:,} rows. "One row" is the median of `load_model(name).predict` on a one-row frame.
"""


def run(setting: Setting) -> str:
    recipe, data, large, out = (setting.scratch / name for name in ("r.toml", "data.csv", "large.csv", "out.csv"))
    _simulated(PREDICTED_ROWS, seed=1).to_csv(large, index=False)
    few = _simulated(1000, seed=2)
    forest = RandomForestRegressor(200, random_state=0).fit(few.drop(columns="y").to_numpy(), few["y"])
    rows = []
    for count in (1_000, 10_000, 100_000):
        _simulated(count).to_csv(data, index=False)
        setting.run("init", data, "--name", name := f"rows-{count}", "--target", "y", "-o", recipe)
        training = setting.run("train", recipe, data, "--json")
        predicting = setting.run("predict", name, large, "-o", out)
        rows.append(
            {
                "rows": f"{count:,}",
                "winner": json.loads(training.output)["winner"],
                "train, s": training.seconds,
                "train, MB": training.megabytes,
                "predict, rows/s": PREDICTED_ROWS / predicting.seconds,
                "predict, MB": predicting.megabytes,
                "one row, ms": median_milliseconds(champion(setting, name).predict, few.head(1)),
                "a bare 200-tree forest, ms": median_milliseconds(forest.predict, np.zeros((1, COLUMNS))),
            }
        )
    return f"{METHOD}\n{markdown(rows)}"


def _simulated(rows: int, seed: int = 0) -> pd.DataFrame:
    X, y = make_friedman1(rows, COLUMNS, noise=1, random_state=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y).round(4)

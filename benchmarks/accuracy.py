"""softgauge's defaults against AutoGluon, FLAML and CatBoost on each table of the suite."""

import json
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.measure import Setting, markdown, peer, rmse, timed
from softgauge import AutoRegressor, read_table

PEERS = ["AutoGluon", "FLAML", "CatBoost"]
OURS = ["softgauge", "AutoRegressor"]
METHOD = """## Accuracy

Test RMSE as a share of AutoGluon's: a geometric mean over each table's targets, then over the tables. Lower is
better. "softgauge" is `init`, `train` and `predict` with defaults, and its seconds are those of the whole `train`
command with all its candidates. `AutoRegressor` is the Python estimator alone, told of time order and groups.

AutoGluon 1.6.3 gets 60 s a target (`best_quality`, no stacking, its own folds or the groups, without fastai or
pretrained models). FLAML gets 20 s a target and is told of time and groups. CatBoost runs at its defaults. The
peers stop by the clock, so their figures move from run to run.
"""


def run(setting: Setting) -> str:
    suite = pd.read_csv(setting.data / "suite" / "peers.csv").fillna("")
    rows = []
    for side, (_, listed) in product((_ours, _theirs), suite.groupby("table")):
        for row in side(setting, listed):
            print(row, file=sys.stderr, flush=True)
            rows.append(row)
    results = pd.DataFrame(rows)
    errors = results.pivot(index=["table", "target"], columns="model", values="rmse")[OURS + PEERS]
    shares = errors.div(errors["AutoGluon"], axis=0).drop(columns="AutoGluon").groupby("table").agg(gmean)
    ours = results[results["model"] == "softgauge"].groupby("table")
    shares.loc["all"] = shares.agg(gmean)
    coverage = ours["coverage"].mean()
    coverage["all"] = coverage.mean()
    table = shares.map("{:.3f}".format).assign(
        winner=ours["winner"].first(), **{"90 % interval covers": coverage.map("{:.1%}".format)}
    )
    seconds = results.groupby("model")["seconds"].sum()[OURS + PEERS]
    times = pd.DataFrame(
        {"seconds, all targets": seconds, "times faster than AutoGluon": seconds["AutoGluon"] / seconds}
    )
    tables = (markdown(frame.reset_index()) for frame in (table.fillna(""), times, errors.map("{:.4g}".format)))
    return "{}\n{}\n\n{}\n\nThe RMSEs themselves:\n\n{}".format(METHOD, *tables)


def _ours(setting: Setting, listed: pd.DataFrame) -> Iterator[dict]:
    name, time, group = listed.iloc[0][["table", "time", "group"]]
    folder, targets = setting.data / "suite" / name, list(listed["target"])
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    inputs = train.columns.drop([*targets, *filter(None, (time, group))])
    seconds, winner, answer = _through_commands(setting, folder, targets, {"--time": time, "--group": group})
    for target in targets:
        y, model, which = test[target], AutoRegressor(ordered=bool(time)), {"table": name, "target": target}
        fitting, _ = timed(model.fit, train[inputs], train[target], train[group] if group else None)
        yield which | {"model": "AutoRegressor", "seconds": fitting, "rmse": rmse(y, model.predict(test[inputs]))}
        covered = np.mean(y.between(answer[f"{target}_lo"], answer[f"{target}_hi"]))
        figures = {"seconds": seconds / len(targets), "rmse": rmse(y, answer[f"{target}_pred"]), "coverage": covered}
        yield which | {"model": "softgauge", "winner": winner, **figures}


def _theirs(setting: Setting, listed: pd.DataFrame) -> Iterator[dict]:
    name, time, group = listed.iloc[0][["table", "time", "group"]]
    folder, targets = setting.data / "suite" / name, list(listed["target"])
    request = {
        "folder": str(folder),
        "not_inputs": [*targets, *filter(None, (time, group))],
        "time_column": time,
        "group": group,
    }
    for target, rival in product(targets, PEERS):
        with peer(setting.peers, job="regress", peer=rival, target=target, **request) as (answers, _):
            answer = next(answers)
        error = rmse(pd.read_csv(folder / "test.csv")[target], answer["predicted"])
        yield {"table": name, "target": target, "model": rival, "seconds": answer["seconds"], "rmse": error}


def _through_commands(
    setting: Setting, folder: Path, targets: list[str], roles: dict[str, str]
) -> tuple[float, str, pd.DataFrame]:
    recipe, out = setting.scratch / f"{folder.name}.toml", setting.scratch / "out.csv"
    options = [part for option, column in roles.items() if column for part in (option, column)]
    setting.run("init", folder / "train.csv", "--name", folder.name, "-o", recipe, *options, "--target", *targets)
    training = setting.run("train", recipe, folder / "train.csv", "--json")
    setting.run("predict", folder.name, folder / "test.csv", "-o", out)
    return training.seconds, json.loads(training.output)["winner"], read_table(out)

"""Estimates between laboratory results on real plants, against plant practice and AutoGluon."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import softgauge
from benchmarks.measure import Setting, markdown, peer, rmse, timed
from softgauge.api import FitResult
from softgauge.evaluation.replaying import fit_replayer

METHOD = """## Between laboratory results

Each plant goes through `init --with --result-delay` and `train` on both files before its cut, and then `predict` on
the whole files. The samples from the cut on are scored. RMSE is a share of that of the last result that was back,
and "all" is a geometric mean over each plant's targets, then over the plants.

"PLS" is the candidate `pls-bias` on its own. AutoGluon has its minute a target, on the latest readings, their ten-row
means, and the last three results with their age. "Slipped" is softgauge again, with the decimal point moved in one
result of 30, before and after the cut. "Between" is scored on `truth.csv`, and "good" is the share of its rows with
that status, of those whose readings are complete. Seconds are those of `softgauge.fit`, for each target.
"""
_COUNTED = ["softgauge", "PLS", "AutoGluon", "slipped"]


def run(setting: Setting) -> str:
    listed = pd.read_csv(setting.data / "plants" / "peers.csv", parse_dates=["cut", "unscored_from", "unscored_to"])
    rows = []
    for name, targets in listed.groupby("plant"):
        rows += Plant(setting, str(name), targets).scores()
        print(rows[-len(targets) :], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows)
    shares = table.groupby("plant")[_COUNTED].agg(gmean).agg(gmean)
    table.loc[len(table)] = {"plant": "all", "target": "", **table.mean(numeric_only=True), **shares}
    formats = dict.fromkeys(_COUNTED, "{:.3f}") | dict.fromkeys(["covered", "between", "good"], "{:.1%}")
    shown = {name: table[name].map(form.format, na_action="ignore") for name, form in formats.items()}
    return f"{METHOD}\n{markdown(table.assign(**shown))}"


class Plant:
    def __init__(self, setting: Setting, name: str, targets: pd.DataFrame) -> None:
        self.setting, self.name, self.targets = setting, name, targets.set_index("target")
        self.folder, self.cut, self.delay = setting.data / "plants" / name, *targets.iloc[0][["cut", "result_delay"]]
        self.history, self.lab = (self.read(self.folder / f"{part}.csv") for part in ("history", "lab"))

    def scores(self) -> list[dict]:
        names, slipped = list(self.targets.index), self.lab.copy()
        slips = slipped.index[17::30]
        slipped.loc[slips, names] *= np.resize([10, 0.1], len(slips))[:, None]
        earlier = [table[table["time"] < self.cut] for table in (self.lab, self.history)]
        seconds, fitted = timed(
            lambda: softgauge.fit(earlier[0], names, process=earlier[1], result_delay=float(self.delay))
        )
        ours, between = self.through_commands("ours", self.lab)
        answers = {
            "softgauge": ours,
            "PLS": self.practice(fitted),
            "slipped": self.through_commands("slipped", slipped)[0],
        }
        return [self.row(name, answers, between) | {"fit, s": seconds / len(names)} for name in names]

    def row(self, name: str, answers: dict[str, pd.DataFrame], between: pd.DataFrame) -> dict:
        time, y, unscored = self.lab["time"], self.lab[name], self.targets.loc[name, ["unscored_from", "unscored_to"]]
        is_scored = (time >= self.cut) & y.notna() & ~time.between(*unscored, inclusive="left")
        known = self.known(name)
        estimates = {title: answer[f"{name}_pred"] for title, answer in answers.items()}
        estimates["AutoGluon"] = self.autogluon(known, name)
        last = rmse(y[is_scored], known["result 1"][is_scored])
        row = {"plant": self.name, "target": name}
        row |= {title: rmse(y[is_scored], estimates[title][is_scored]) / last for title in _COUNTED}
        row["covered"] = covered(answers["softgauge"].assign(**{name: y})[is_scored], name)
        if (path := self.folder / "truth.csv").exists():
            truth = self.read(path).query("time >= @self.cut").dropna(subset=name).merge(between, on="time")
            is_healthy = truth["time"].isin(self.history.dropna()["time"])
            row |= {"between": covered(truth, name), "good": (truth["status"][is_healthy] == "good").mean()}
        return row

    def through_commands(self, title: str, lab: pd.DataFrame) -> list[pd.DataFrame]:
        """The answers for the samples, and for the history's rows."""
        run, name = self.setting.run, f"{self.name}-{title}"
        whole, early, log, recipe, *outputs = (
            self.setting.scratch / f"{name}-{part}"
            for part in ("lab.csv", "early.csv", "log.csv", "recipe.toml", "samples.csv", "rows.csv")
        )
        lab.to_csv(whole, index=False)
        lab[lab["time"] < self.cut].to_csv(early, index=False)
        self.history[self.history["time"] < self.cut].to_csv(log, index=False)
        options = ["--name", name, "--result-delay", self.delay, "--target", *self.targets.index]
        run("init", early, "--with", f"process={log}", "-o", recipe, *options)
        run("train", recipe, early, "--with", f"process={log}")
        run("predict", name, whole, "--with", f"process={self.folder / 'history.csv'}", "-o", outputs[0])
        run("predict", name, self.folder / "history.csv", "--with", f"lab={whole}", "-o", outputs[1])
        return list(map(self.read, outputs))

    def practice(self, fitted: FitResult) -> pd.DataFrame:
        data = fitted.evaluation.data
        model = replace(fitted.model, predictor=fit_replayer(data, np.arange(len(data)), "pls-bias"))
        return model.predict(pd.concat([self.lab, self.history], ignore_index=True))[: len(self.lab)]

    def known(self, name: str) -> pd.DataFrame:
        """What a peer may know at each sample."""
        results, tags = self.lab[["time", name]].dropna(), self.history.set_index("time").ffill()
        back = {f"result {lag + 1}": results[name].shift(lag) for lag in range(3)}
        back |= {"sampled": results["time"], "time": results["time"] + pd.Timedelta(minutes=self.delay)}
        tags = tags.join(tags.rolling(10, min_periods=1).mean(), rsuffix=" mean").reset_index()
        known = pd.merge_asof(pd.merge_asof(self.lab[["time"]], tags), pd.DataFrame(back), on="time")
        return known.assign(sampled=(known["time"] - known["sampled"]).dt.total_seconds()).drop(columns="time")

    def autogluon(self, known: pd.DataFrame, name: str) -> pd.Series:
        table, folder = known.assign(**{name: self.lab[name]}), self.setting.scratch
        table[self.lab["time"] < self.cut].dropna(subset=name).to_csv(folder / "train.csv", index=False)
        table.to_csv(folder / "test.csv", index=False)
        request = {"folder": str(folder), "target": name, "not_inputs": [name], "time_column": "time", "group": ""}
        with peer(self.setting.peers, job="regress", peer="AutoGluon", **request) as (answers, _):
            return pd.Series(next(answers)["predicted"])

    @staticmethod
    def read(path: Path) -> pd.DataFrame:
        return pd.read_csv(path, parse_dates=["time"])


def covered(rows: pd.DataFrame, name: str) -> float:
    return rows[name].between(rows[f"{name}_lo"], rows[f"{name}_hi"]).mean()

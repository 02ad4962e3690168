"""How often skill is claimed on noise, and how the intervals fare when a sensor fails."""

import sys

import numpy as np
import pandas as pd
from scipy.stats import gmean

import softgauge
from benchmarks.measure import Setting, markdown, rmse
from softgauge.simulators.noise import KINDS, simulate

SEEDS = 40


def run(setting: Setting) -> str:
    return f"{failed_sensors(setting)}\n\n{noise()}"


def noise() -> str:
    rows = []
    for kind in KINDS:
        claimed, found = (
            np.mean([_has_skill(simulate(kind, signal, seed)) for seed in range(SEEDS)]) for signal in (0, 3)
        )
        rows.append({"noise": kind, "skill claimed on noise alone": f"{claimed:.1%}", "signal found": f"{found:.1%}"})
        print(rows[-1], file=sys.stderr, flush=True)
    return f"""## Skill on noise

`fit` with defaults on {SEEDS} simulated tables of each kind in `softgauge/simulators/noise.py`: once as pure noise,
and once with a signal three times the noise. Skill is claimed if any model but a naive rule wins.

{markdown(rows)}"""


def _has_skill(frame: pd.DataFrame) -> bool:
    result = softgauge.fit(frame, target="y")
    return result.winner != result.baseline


def failed_sensors(setting: Setting) -> str:
    suite = pd.read_csv(setting.data / "suite" / "peers.csv").fillna("")
    table = pd.DataFrame([_one_table(setting, listed) for _, listed in suite.groupby("table")]).set_index("table")
    table.loc["mean"] = table.mean()
    table.loc["mean", "RMSE, share of the first release's"] = gmean(table.iloc[:-1, 0])
    shown = table.map("{:.1%}".format).assign(**{table.columns[0]: table.iloc[:, 0].map("{:.3f}".format)})
    return f"""## Failed sensors

`fit` with defaults on each table of the suite, and then its test rows: as they are, and with the input blanked that
matters most to each target. The first release's RMSE is the one recorded in `peers.csv`.

{markdown(shown.reset_index())}"""


def _one_table(setting: Setting, listed: pd.DataFrame) -> dict:
    name, time, group = listed.iloc[0][["table", "time", "group"]]
    train, test = (softgauge.read_table(setting.data / "suite" / name / f"{part}.csv") for part in ("train", "test"))
    result = softgauge.fit(train, list(listed["target"]), time=time or None, group=group or None)
    healthy, first = result.model.predict(test), result.model.recipe.inputs[0]
    main = pd.Series({target: own[0]["input"] if own else first for target, own in result.model.drivers.items()})

    def covered(answer: pd.DataFrame, target: str) -> float:
        return test[target].between(answer[f"{target}_lo"], answer[f"{target}_hi"]).mean()

    errors = [rmse(test[target], healthy[f"{target}_pred"].fillna(train[target].mean())) for target in main.index]
    row = {
        "table": name,
        "RMSE, share of the first release's": gmean(errors / listed["softgauge_be52eef"]),
        "rows with a sensor fault": result.model.sensor_faults(test).any(axis=1).mean(),
        "90 % interval covers": np.mean([covered(healthy, target) for target in main.index]),
        "without the main input": np.mean(
            [covered(result.model.predict(test.assign(**{tag: np.nan})), target) for target, tag in main.items()]
        ),
    }
    print(row, result.winner, *result.data.remarks, file=sys.stderr, flush=True)
    return row

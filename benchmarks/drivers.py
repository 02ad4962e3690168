"""Drivers and advice where the truth is known, and the short equation on real plants."""

import numpy as np
import pandas as pd
from scipy.stats import gmean

import softgauge
from benchmarks.measure import Setting, markdown, rmse, timed
from benchmarks.units import DELAY, STEP, Unit, steered
from softgauge.evaluation.equations import estimates_of
from softgauge.evaluation.replaying import fit_replayer
from softgauge.features.dataset import Dataset
from softgauge.model.model import Model
from softgauge.pipeline.loading import history_of, load
from softgauge.schemas.errors import InputError
from softgauge.tables.frames import Frames

UNITS = 30
METHOD = f"""## Drivers, advice and the equation

Each of {UNITS} simulated units has 400 results, two to four drivers with a dead time and a lag or a window, idle tags
that share some of their moves, an unseen drift, and noise. A driver is right if its gain is within 20 % and its delay
within two steps or 15 %. Advice aims 1.5 standard deviations of the quality from where the unit would settle, towards
its mean, and may move the true drivers. The units show that the method works, and say nothing of real plants.

In the feedback loops a valve's true gain is +2. The gas furnace is Box and Jenkins' real one, with every third result;
a regression on all its rows gives −3.26 and 45 s. The six plants are trained and scored as above.
"""


def run(setting: Setting) -> str:
    figures = units() | loops() | gas_furnace(setting) | explanations(setting)
    table = markdown([{"measure": name, "value": value} for name, value in figures.items()])
    return f"{METHOD}\n{table}\n\n{markdown(equations(setting))}"


def _model(unit: Unit) -> Model:
    return softgauge.fit(unit.lab, process=unit.history, target="quality", result_delay=DELAY).model


def units() -> dict[str, str]:
    right, idle, left = [], [], []
    for unit in map(Unit.drawn, range(UNITS)):
        model, rows, tags = _model(unit), pd.concat([unit.history, unit.lab]), list(unit.responses)
        found = {own["input"]: own for own in model.drivers["quality"]}
        idle += [tag in found for tag in unit.history.columns[1:] if tag not in tags]
        for tag in tags:
            own, delay = found.get(tag, {"gain": 0, "delay": 0}), unit.delay(tag)
            is_timely = abs(own["delay"] - delay) <= max(2 * STEP, 0.15 * delay)
            right.append(abs(own["gain"] / unit.gain(tag) - 1) <= 0.2 and is_timely)
        aim = unit.settled + 1.5 * unit.truth.std() * np.sign(unit.truth.mean() - unit.settled)
        [advice] = model.advise(rows, {"quality": aim}, tags).to_dict("records")
        left.append(unit.left_of_gap({tag: advice.get(f"{tag}_move", 0) for tag in tags}, aim))
    closed = 1 - np.array(left)
    return {
        "True drivers that are right": f"{sum(right)} of {len(right)}",
        "Idle tags that are listed": f"{sum(idle)} of {len(idle)}",
        "Share of the gap that advice closes: mean, and least": f"{closed.mean():.0%}, {closed.min():.0%}",
        "Units in which it closes 80 %": f"{(closed >= 0.8).sum()} of {UNITS}",
    }


def loops() -> dict[str, str]:
    figures = {}
    for kind in ("analyser", "operator"):
        gains, refused = [], 0
        for unit in (steered(seed, kind) for seed in range(5)):
            model = _model(unit)
            gains += [f"{own['gain']:.2f}" for own in model.drivers["quality"] if own["input"] == "valve"] or ["none"]
            try:
                model.advise(pd.concat([unit.history, unit.lab]), {"quality": 51}, "valve")
            except InputError:
                refused += 1
        figures[f"Loops closed by an {kind}: gains found, and advice refused"] = f"{', '.join(gains)}; {refused} of 5"
    return figures


def gas_furnace(setting: Setting) -> dict[str, str]:
    rows = pd.read_csv(setting.data / "process" / "gas-furnace.csv")
    result = softgauge.fit(rows[["time", "co2"]][::3], process=rows[["time", "gas_rate"]], target="co2")
    [driver] = result.model.drivers["co2"]
    return {"Gas furnace: gain, and delay": f"{driver['gain']:.2f}, {60 * driver['delay']:.0f} s"}


def explanations(setting: Setting) -> dict[str, str]:
    table, unit = softgauge.read_table(setting.data / "process" / "kamyr-digester.csv"), Unit.drawn(0)
    cases = {
        "a row of the Kamyr digester": (softgauge.fit(table, "Y-Kappa", ignore="Observation").model, table.tail(1)),
        "a tracker's row": (_model(unit), unit.history.tail(1)),
    }
    figures = {}
    for name, (model, row) in cases.items():
        ours, plain = (np.median([timed(call, row)[0] for _ in range(20)]) for call in (model.explain, model.predict))
        figures[f"Explaining {name}: ms, and as a multiple of `predict`"] = f"{1000 * ours:.0f}, {ours / plain:.1f}"
    return figures


def equations(setting: Setting) -> pd.DataFrame:
    rows = []
    for plant, peers in pd.read_csv(setting.data / "plants" / "peers.csv").groupby("plant"):
        history, lab = (pd.read_csv(setting.data / "plants" / plant / f"{n}.csv") for n in ("history", "lab"))
        cut, delay = peers[["cut", "result_delay"]].iloc[0]
        earlier = [table[table["time"] < cut] for table in (lab, history)]
        result = softgauge.fit(earlier[0], process=earlier[1], target=peers["target"], result_delay=delay)
        trained, recipe = result.evaluation.data, result.model.recipe
        whole = Dataset.of(load(recipe, Frames(lab, {"process": history})), history_of(recipe))
        later = whole[np.flatnonzero(whole.labels["time"] >= cut)]
        practice = fit_replayer(trained, np.arange(len(trained)), "pls-bias").replay(later.inputs).predicted
        for at, own in enumerate(peers.itertuples()):
            equation, times = result.model.insights[own.target].equation, later.labels["time"]
            scored = np.isfinite(later.y[:, at])
            if isinstance(own.unscored_from, str):
                scored &= ~times.between(own.unscored_from, own.unscored_to, "left").to_numpy()
            both = {"equation": estimates_of(equation, later, at), "PLS": practice[:, at]}
            shares = {name: rmse(later.y[scored, at], p[scored]) / own.last_result for name, p in both.items()}
            rows.append({"plant": plant, "target": own.target, "terms": str(len(equation.terms)), **shares})
    table = pd.DataFrame(rows)
    overall = table.groupby("plant")[["equation", "PLS"]].agg(gmean).agg(gmean)
    return pd.concat([table, pd.DataFrame([{"plant": "all", "target": "", "terms": "", **overall}])])

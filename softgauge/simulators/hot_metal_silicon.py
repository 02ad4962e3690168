"""A simulated blast furnace: a slow thermal state, dead times, operators who push back, and a laboratory that errs."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

_STEP = 5  # minutes between the historian's rows
_TAP = 14  # steps, as a rule
_DEAD_TIMES = {"blast": 4, "heat": 8, "humidity": 8, "coal": 30}  # steps


def simulate(rows: int = 600, seed: int = 0) -> pd.DataFrame:
    """Each assay beside the process values at its sampling time."""
    return furnace(rows, seed).dropna().reset_index(drop=True)


def furnace(assays: int, seed: int) -> pd.DataFrame:
    """The historian's rows, with the silicon wherever a sample was taken."""
    random = np.random.default_rng(seed)
    is_after_stop = np.arange(assays) == assays // 3
    taps = (random.integers(9, 20, assays) + 300 * is_after_stop).cumsum() + max(_DEAD_TIMES.values())
    rows = taps[-1] + 1

    def wander(memory: float) -> np.ndarray:
        """`memory` is what is left after one tap."""
        kept = memory ** (1 / _TAP)
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=rows))

    def earlier(name: str, values: np.ndarray) -> np.ndarray:
        return values[(np.arange(rows) - _DEAD_TIMES[name]).clip(0)]

    def settled(supply: np.ndarray) -> np.ndarray:
        return lfilter([0.08], [1, -0.92], supply)

    blast, heat, oxygen, humidity, coke, fuel, chance = map(wander, (0.9, 0.85, 0.95, 0.97, 0.9, 0.8, 0.1))
    supply = 0.7 * earlier("heat", heat) - 0.35 * earlier("humidity", humidity) - 0.5 * earlier("blast", blast)
    thermal = settled(supply + 0.3 * coke + 0.4 * chance)
    coal = fuel - 0.3 * thermal  # a hot furnace gets less coal
    thermal += settled(0.6 * np.tanh(earlier("coal", coal)))
    assay, is_bad_sample = np.full(rows, np.nan), random.random(assays) < 0.01
    assay[taps] = 0.48 * np.exp(0.22 * thermal[taps]) + random.normal(0, 0.025, assays) + 0.3 * is_bad_sample
    log = {
        "hot_blast_pressure": 0.39 + 0.008 * blast + random.normal(0, 0.002, rows),
        "hot_blast_temperature": 1150 + 22 * heat,
        "oxygen_enrichment": 3 + 0.45 * oxygen,
        "coal_injection": 38 + 2 * coal + 1.2 * oxygen,
        "blast_humidity": 10 + 1.6 * humidity,
        "bosh_gas_volume": 6500 + 110 * blast + 45 * oxygen + 20 * coal + random.normal(0, 25, rows),
        "si": assay.clip(0.05),
    }
    time = pd.date_range("2024-01-01", periods=rows, freq=f"{_STEP}min", name="time").to_frame(index=False)
    return pd.concat([time, pd.DataFrame(log).round(4)], axis=1)


PARTS: dict[str, Callable[..., pd.DataFrame]] = {
    "process": lambda rows=600, seed=0: furnace(rows, seed).drop(columns="si"),
    "assays": lambda rows=600, seed=0: simulate(rows, seed)[["time", "si"]],
}

"""Simulated spares: parts that fail with hours, heat and damp, a few often and most of them rarely."""

import numpy as np
import pandas as pd

_MONTHS = 72


def simulate(rows: int = 40 * _MONTHS, seed: int = 0) -> pd.DataFrame:
    random, flying, parts = np.random.default_rng([seed, 1]), _flying(seed)[:_MONTHS], -(-rows // _MONTHS)
    wear, heat, damp = random.uniform(0.6, 1.4, (3, parts, 1))
    hours, temperature, humidity = flying[["flight_hours", "mean_temperature", "mean_humidity"]].to_numpy().T
    stress = (hours / 400) ** wear * np.exp(0.025 * heat * (temperature - 15) + 0.015 * damp * (humidity - 60))
    failures = random.poisson(random.lognormal(-0.6, 1.3, (parts, 1)) * stress)
    issued = failures * random.choice([1, 1, 1, 2, 4], (parts, 1))  # some parts are changed in sets
    by_part = {
        "part": [f"{60 + 7 * number:05d}" for number in range(parts)],
        "lead_time": random.integers(1, 10, parts),
        "stock": random.poisson(4 * issued.mean(axis=1)),
    }
    return pd.DataFrame(by_part).merge(flying, how="cross").assign(consumption=issued.ravel()).head(rows)


def plan(rows: int = 12, seed: int = 0) -> pd.DataFrame:
    """The flying plan for the months after the sample."""
    return _flying(seed)[_MONTHS : _MONTHS + rows]


PARTS = {"plan": plan}


def _flying(seed: int, months: int = _MONTHS + 120) -> pd.DataFrame:
    random = np.random.default_rng([seed, 2])
    season = np.cos(2 * np.pi * (np.arange(months) - 6) / 12)
    hours = 400 * random.lognormal(0, 0.3, months)
    drivers = {
        "sorties": np.round(hours / random.uniform(1.1, 2.2, months)),
        "flight_hours": hours,
        "personnel_factor": random.uniform(0.7, 1, months),
        "mean_temperature": 15 + 12 * season + random.normal(0, 2.5, months),
        "mean_humidity": (60 + 8 * season + random.normal(0, 11, months)).clip(15, 98),
        "special_mission_share": random.beta(2, 10, months),
    }
    month = pd.period_range("2018-01", periods=months, freq="M").astype(str)
    return pd.DataFrame({"month": month, **drivers}).round(2)

"""A simulated blast furnace: a slow thermal state, operators who push back, and a laboratory that errs."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def simulate(rows: int = 600, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)

    def wander(memory: float) -> np.ndarray:
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=rows))

    blast, heat, oxygen, humidity, coke, fuel = map(wander, (0.9, 0.85, 0.95, 0.97, 0.9, 0.8))
    thermal, coal = np.zeros(rows), np.zeros(rows)
    for tap in range(1, rows):
        coal[tap] = fuel[tap] - 0.3 * thermal[tap - 1]  # a hot furnace gets less coal
        supply = 0.3 * heat[tap] + 0.25 * np.tanh(coal[tap - 1]) - 0.15 * humidity[tap] - 0.2 * blast[tap]
        thermal[tap] = 0.6 * thermal[tap - 1] + supply + 0.15 * coke[tap] + 0.25 * random.normal()
    is_bad_sample = random.random(rows) < 0.01
    assay = 0.48 * np.exp(0.22 * thermal) + random.normal(0, 0.025, rows) + 0.3 * is_bad_sample
    between_taps = random.integers(45, 100, rows) + 1500 * (np.arange(rows) == rows // 3)  # one long stop
    log = {
        "hot_blast_pressure": 0.39 + 0.008 * blast + random.normal(0, 0.002, rows),
        "hot_blast_temperature": 1150 + 22 * heat,
        "oxygen_enrichment": 3 + 0.45 * oxygen,
        "coal_injection": 38 + 2 * coal + 1.2 * oxygen,
        "blast_humidity": 10 + 1.6 * humidity,
        "bosh_gas_volume": 6500 + 110 * blast + 45 * oxygen + 20 * coal + random.normal(0, 25, rows),
        "si": assay.clip(0.05),
    }
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(between_taps.cumsum(), "min")
    return pd.concat([pd.Series(time, name="time"), pd.DataFrame(log).round(4)], axis=1)

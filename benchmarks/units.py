"""Simulated process units whose dynamics are known, to test drivers and advice on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.signal import lfilter

STEP, DELAY = 5, 30  # minutes


@dataclass(frozen=True)
class Unit:
    """`responses` has each true driver's impulse response, whose sum is its gain. `truth` is the quality in each row."""

    history: pd.DataFrame
    lab: pd.DataFrame
    truth: np.ndarray
    responses: dict[str, np.ndarray]

    @classmethod
    def drawn(cls, seed: int, samples: int = 400) -> Self:
        """Two to four drivers among up to 14 tags that share some moves, an unseen drift, and noise in all."""
        random = np.random.default_rng(seed)
        count, gap = random.integers(6, 15), random.integers(8, 25)
        rows = samples * gap

        def wander(steps: float) -> np.ndarray:
            return lfilter([np.sqrt(1 - np.exp(-2 / steps))], [1, -np.exp(-1 / steps)], random.normal(size=rows))

        shared, sizes = wander(60), 10 ** random.uniform(-1, 2, count)
        moves = [wander(random.uniform(8, 80)) + random.uniform(-0.6, 0.6) * shared for _ in range(count)]
        truth, responses = 50 + random.uniform(0.3, 1) * wander(30 * gap), {}
        for tag in random.choice(count, random.integers(2, 5), replace=False):
            length, after = random.uniform(1, 20), np.arange(200)
            shape = np.exp(-after / length) if random.random() < 0.7 else 1.0 * (after < length)
            response = np.append(np.zeros(random.integers(0, 40)), shape / shape.sum())
            response *= random.choice([-1, 1]) * random.uniform(0.4, 1.2)
            truth, responses[f"tag{tag}"] = truth + lfilter(response, [1], moves[tag]), response / sizes[tag]
        logged = {f"tag{at}": sizes[at] * (20 + own + random.normal(0, 0.05, rows)) for at, own in enumerate(moves)}
        history = pd.DataFrame({"time": pd.date_range("2025-01-01", periods=rows, freq=f"{STEP}min")} | logged)
        lab = history[["time"]].assign(quality=truth + random.normal(0, random.uniform(0.1, 0.3), rows))[gap::gap]
        return cls(history, lab, truth, responses)

    def gain(self, tag: str) -> float:
        return self.responses[tag].sum() if tag in self.responses else 0

    def delay(self, tag: str) -> float:
        """The minutes until half of a step has shown."""
        return STEP * float(np.argmax(np.cumsum(self.responses[tag]) / self.gain(tag) >= 0.5))

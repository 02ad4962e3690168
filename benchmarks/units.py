"""Simulated process units whose dynamics are known, to test drivers and advice on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.signal import lfilter

STEP, DELAY = 5, 30  # minutes


@dataclass(frozen=True)
class Unit:
    """`responses` has each true driver's impulse response, whose sum is its gain. `truth` is each row's quality."""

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

    @property
    def settled(self) -> float:
        """Where the quality would settle if every tag stayed at its last reading."""
        latest_first = {tag: self.history[tag].to_numpy()[::-1] for tag in self.responses}
        return self.truth[-1] + sum(
            response @ (latest_first[tag][0] - latest_first[tag][: len(response)])
            for tag, response in self.responses.items()
        )

    def left_of_gap(self, moves: dict[str, float], aim: float) -> float:
        """The share of the gap to the aim that is left once the moves have settled too."""
        return abs(1 - sum(self.gain(tag) * move for tag, move in moves.items()) / (aim - self.settled))


def steered(seed: int, kind: str, rows: int = 6_000) -> Unit:
    """A valve with a gain of +2, which is moved against an unseen disturbance.

    An "analyser" controller sees the true quality in every step. An "operator" acts on each result, and has whims.
    """
    random, gap, late = np.random.default_rng(seed), 12, DELAY // STEP
    unseen, whim = (
        lfilter([size], [1, -kept], random.normal(size=rows)) for size, kept in [(0.15, 0.99), (0.08, 0.97)]
    )
    response = np.append(np.zeros(3), 2 * 0.3 * 0.7 ** np.arange(40))
    valve, truth, noise, action = np.zeros(rows + len(response)), np.zeros(rows), random.normal(0, 0.1, rows), 0.0
    for row in range(rows):
        if kind == "analyser":
            action -= 0.04 * truth[row - 1]
        elif row % gap == late:
            action -= 0.25 * (truth[row - late] + noise[row - late])
        valve[row + len(response)] = action + whim[row] * (1 if kind == "operator" else 0.1)
        truth[row] = unseen[row] + response @ valve[row + len(response) : row : -1]
    times = pd.date_range("2025-01-01", periods=rows, freq=f"{STEP}min")
    history = pd.DataFrame({"time": times, "valve": 50 + valve[len(response) :], "idle": 50 + np.roll(whim, rows // 2)})
    return Unit(
        history, history[["time"]].assign(quality=50 + truth + noise)[gap::gap], 50 + truth, {"valve": response}
    )

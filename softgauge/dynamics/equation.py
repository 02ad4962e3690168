"""A short equation, of the kind that a control system can run: filtered tags, and a bias from the laboratory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter


@dataclass(frozen=True)
class Term:
    """One tag's part: gain × d + curve × d², where d is the filtered tag less its `usual` value.

    A reading is held between `low` and `high`. In a gap the last one holds, and before the first the usual value.
    It then waits `dead` steps, is averaged over `window` steps, and passes a lag that takes the share `speed` of the
    difference in each step. All three start as if the first step's value had always been there.
    """

    tag: str
    gain: float
    curve: float
    usual: float
    low: float
    high: float
    dead: int = 0
    window: int = 1
    speed: float = 1

    def filtered(self, readings: np.ndarray) -> np.ndarray:
        """d, for a reading in each step."""
        held = pd.Series(readings, dtype=float).ffill().fillna(self.usual).to_numpy().clip(self.low, self.high)
        sums = np.cumsum(np.concatenate([np.zeros(self.dead + self.window), held - held[0]]))
        means = (sums[self.window :][: len(held)] - sums[: len(held)]) / self.window
        return lfilter([self.speed], [1, self.speed - 1], means) + held[0] - self.usual

    def settled(self, readings: np.ndarray) -> np.ndarray:
        """d, for readings that have each stood for long. A gap is the usual value."""
        return np.nan_to_num(np.clip(readings, self.low, self.high) - self.usual)

    def prompt(self) -> "Term":
        """Without its delay and its filters."""
        return replace(self, dead=0, window=1, speed=1)

    def part(self, filtered: np.ndarray) -> np.ndarray:
        return (self.gain + self.curve * filtered) * filtered


@dataclass(frozen=True)
class Equation:
    """The estimate is `level`, the terms, any `reference` tag as it is, and the bias, held between `low` and `high`.

    `step` is in the time's unit, and is 0 without a history. Then each row stands alone, and there is no bias.
    The bias starts at 0. A result's error is the result, less the sum without bias at its sampling time, less the
    bias. That is held within ± `most_error`, and the share `filter` of it is added to the bias.
    """

    target: str
    level: float
    terms: list[Term]
    reference: str | None
    low: float
    high: float
    step: float = 0
    filter: float = 0
    most_error: float = 0

    def without_bias(self, readings: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
        """With a history, the readings have a row for each step, and the reference's last one holds in a gap."""
        parts = [term.part((term.filtered if self.step else term.settled)(readings[term.tag])) for term in self.terms]
        if self.reference:
            reference = pd.Series(readings[self.reference], dtype=float)
            parts.append((reference.ffill() if self.step else reference).to_numpy())
        return sum(parts, np.full(rows, self.level))

    def biases(self, left: np.ndarray) -> np.ndarray:
        """At the start and after each result, from what the sum without bias left of each."""
        biases = [0.0]
        for error in np.asarray(left).tolist():
            change = min(max(error - biases[-1], -self.most_error), self.most_error) if error == error else 0
            biases.append(biases[-1] + self.filter * change)
        return np.array(biases)

    def estimates(self, readings: Mapping[str, np.ndarray], results: np.ndarray, delay: int) -> np.ndarray:
        """For a row each step. A result stands in the row of its sampling, and counts `delay` ≥ 1 rows later."""
        plain, sampled = self.without_bias(readings, len(results)), np.flatnonzero(np.isfinite(results))
        back = np.searchsorted(sampled + delay, np.arange(len(results)), side="right")
        return (plain + self.biases((results - plain)[sampled])[back]).clip(self.low, self.high)

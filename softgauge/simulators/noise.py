"""Simulated tables whose noise looks like skill to a careless split.

`signal` is in standard deviations of the noise.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

_INPUTS = ["temperature", "flow", "pressure", "ph"]
_LEVELS, _SPREADS = np.array([160, 55, 8, 7]), np.array([8, 6, 1, 0.3])
_GAINS = np.array([0.8, -0.6, 0, 0])


def _table(causes: np.ndarray, noise: np.ndarray, signal: float) -> pd.DataFrame:
    effect = causes @ _GAINS
    y = 30 + signal * effect / effect.std() + noise / noise.std()
    return pd.DataFrame(_LEVELS + _SPREADS * causes / causes.std(axis=0), columns=_INPUTS).assign(y=y)


def _timed(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(time=pd.date_range("2024-01-01", periods=len(frame), freq="h"))


def white(random: np.random.Generator, signal: float, rows: int = 120) -> pd.DataFrame:
    return _table(random.normal(size=(rows, 4)), random.normal(size=rows), signal)


def repeats(random: np.random.Generator, signal: float) -> pd.DataFrame:
    frame = white(random, signal, 50).loc[np.repeat(np.arange(50), 4)].reset_index(drop=True)
    return frame.assign(y=frame["y"] + random.normal(0, 0.1, 200))


def lots(random: np.random.Generator, signal: float) -> pd.DataFrame:
    """Repeats whose inputs differ slightly, in no order, with a number that has no telling name."""
    frame = repeats(random, signal).assign(ticket=1000 + np.arange(200) // 4)
    frame[_INPUTS] += 0.05 * _SPREADS * random.normal(size=(200, 4))
    return frame.iloc[random.permutation(200)]


def walks(random: np.random.Generator, signal: float) -> pd.DataFrame:
    steps = random.normal(size=(200, 5)).cumsum(axis=0)
    steps = (steps - steps.mean(axis=0)) / steps.std(axis=0)
    return _table(steps[:, :4], steps[:, 4], signal)


def timed_walks(random: np.random.Generator, signal: float) -> pd.DataFrame:
    return _timed(walks(random, signal))


def _sampled(random: np.random.Generator, signal: float) -> pd.DataFrame:
    """Slow inputs every hour, and a result every eighth."""
    causes = pd.DataFrame(random.normal(size=(420, 4))).ewm(alpha=0.15).mean().to_numpy()[100:]
    frame = _table(causes, random.normal(size=320), signal)
    return _timed(frame.assign(y=frame["y"][::8]))


def held(random: np.random.Generator, signal: float) -> pd.DataFrame:
    return _sampled(random, signal).ffill()


def interpolated(random: np.random.Generator, signal: float) -> pd.DataFrame:
    frame = _sampled(random, signal)
    return frame.assign(y=frame["y"].interpolate(limit_area="inside"))


def stops(random: np.random.Generator, signal: float) -> pd.DataFrame:
    """Two stops, in which all but the pH fall to nearly nothing."""
    frame = white(random, signal, 160)
    frame.loc[np.r_[30:42, 135:147], ["temperature", "flow", "pressure", "y"]] = random.normal(
        [22, 0.3, 0.1, 0.2], 0.1, (24, 4)
    )
    return _timed(frame)


KINDS: dict[str, Callable[[np.random.Generator, float], pd.DataFrame]] = {
    kind.__name__.replace("_", " "): kind
    for kind in (white, repeats, lots, walks, timed_walks, held, interpolated, stops)
}


def simulate(kind: str, signal: float, seed: int) -> pd.DataFrame:
    return KINDS[kind](np.random.default_rng(seed), signal).round(dict.fromkeys([*_INPUTS, "y"], 3))

"""Inputs that give the target away."""

import numpy as np
import pandas as pd

_SAMPLE_ROWS = 5_000
_FEWEST_LEVELS = 10
_SUSPECT = 0.999
_CERTAIN = 0.9999


def closeness(inputs: pd.DataFrame, target: pd.Series) -> pd.Series:
    """The greater of each input's plain and rank correlations with the target, so that a logarithm shows too."""
    rows = np.flatnonzero(target.notna())[:: 1 + target.count() // _SAMPLE_ROWS]
    inputs, target = inputs.iloc[rows], target.iloc[rows]
    inputs = inputs.loc[:, inputs.count() >= _FEWEST_LEVELS]
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.fmax(inputs.corrwith(target).abs(), inputs.rank().corrwith(target.rank()).abs()).fillna(0)


def likely_leaks(inputs: pd.DataFrame, target: pd.Series) -> list[str]:
    close = closeness(inputs, target)
    return [name for name in close.index[close > 0.9] if close[name] > _SUSPECT or _is_function(inputs[name], target)]


def certain_leaks(inputs: pd.DataFrame, target: pd.Series) -> list[str]:
    """Those that are closer to the target than two instruments would be: they were worked out from it."""
    close = closeness(inputs, target)
    return [name for name in close.index[close > 0.9] if close[name] > _CERTAIN or _is_function(inputs[name], target)]


def _is_function(cells: pd.Series, target: pd.Series) -> bool:
    """Whether one never falls as the other rises, or the reverse. Rounding cannot spoil that."""
    pairs = pd.DataFrame({"x": cells, "y": target}).dropna().drop_duplicates()
    if len(pairs) < 3 * _FEWEST_LEVELS or pairs.nunique().min() < _FEWEST_LEVELS:
        return False
    turns = (np.diff(pairs.assign(y=sign * pairs["y"]).sort_values(["x", "y"])["y"]) < 0 for sign in (1, -1))
    return min(np.mean(falls) for falls in turns) < 0.01

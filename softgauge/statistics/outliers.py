"""Values that are no measurements of a running plant: error codes, and the readings of a stop."""

import numpy as np

_FEWEST_LEVELS = 10
_MOST_WILD, _MOST_CODES = 0.06, 0.45
# How far a value must stand off, in ranges of all the other values.
_GAP_FOR_ANY, _GAP_FOR_ZERO, _GAP_FOR_CODE = 10, 3, 1
_CODES = [255, 32_767, 32_768, 65_535, *(round(10**n - 0.1**d, d) for n in range(1, 7) for d in range(4))]
_STOPPED_SHARE = 0.25  # of the running level


def is_continuous(values: np.ndarray) -> bool:
    """Whether a column is a measurement, and no flag or choice among a few settings."""
    return len(np.unique(values[np.isfinite(values)][:: 1 + len(values) // 20_000])) >= _FEWEST_LEVELS


def is_wild(values: np.ndarray) -> np.ndarray:
    """The few values that an empty stretch parts from all others. A long tail has no such gap, and is kept."""
    known = np.sort(values[np.isfinite(values)])
    if not is_continuous(known):
        return np.zeros(len(values), dtype=bool)
    return (values >= _wild_from(known)) | (-values >= _wild_from(-known[::-1]))


def _wild_from(ordered: np.ndarray) -> float:
    beyond, before, bottom = ordered[1:], ordered[:-1], ordered[len(ordered) // 10]
    share, is_code = 1 - np.arange(1, len(ordered)) / len(ordered), np.isin(np.abs(beyond), _CODES)
    needed = np.where(is_code, _GAP_FOR_CODE, np.where(beyond == 0, _GAP_FOR_ZERO, _GAP_FOR_ANY))
    are_few = share <= np.where(is_code, _MOST_CODES, max(_MOST_WILD, 1.5 / len(ordered)))
    for at in np.flatnonzero(are_few & (beyond - before > needed * (before - bottom))):
        if is_continuous(ordered[len(ordered) // 10 : at + 1]):
            return beyond[at]
    return np.inf


def stop_levels(readings: np.ndarray) -> np.ndarray:
    """For each column, the level below which it shows a stop. It is 0 for one that is often that low anyway."""
    levels = np.zeros(readings.shape[1])
    for at, values in enumerate(readings.T):
        if is_continuous(values):  # the upper quantiles hold even where most of the rows are a stop
            lower, running, upper = np.nanquantile(values, [0.65, 0.8, 0.97])
            levels[at] = np.clip(running - 3 * (upper - lower), 0, max(0, _STOPPED_SHARE * running))
    return levels


def is_stopped(readings: np.ndarray, levels: np.ndarray, is_product_gone: np.ndarray | bool = False) -> np.ndarray:
    """The rows in which most of the tags that can show a stop do so. If the product has gone too, a third will do."""
    low, able = (np.abs(readings) < levels).sum(axis=1), max(float(np.count_nonzero(levels)), len(levels) / 2)
    return (low > max(1, able / 2)) | (is_product_gone & (low >= max(1, able / 3)))

"""Finding the rows that are one sample, measured several times."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_FEWEST_SAMPLES = 15
_COMPARED_COLUMNS = 8
_MOST_REPEATS = 40
_PROBES = 500
_CLEAR_GAP = 2.5
_REPEATED_SHARE = 0.35


def sample_numbers(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A number for each row, which it shares with the rows whose inputs are the same or all but the same.

    In a design of a few settings, equal inputs are no sign of one sample. There only whole copies share a number.
    """
    samples = _equal_rows(X)
    distinct = pd.DataFrame(X[np.unique(samples, return_index=True)[1]])
    levels = distinct.head(5_000).nunique()
    if len(distinct) < _FEWEST_SAMPLES or levels.max() < min(len(distinct) / 2, 20):
        return _equal_rows(np.hstack([X, y]))
    varied = distinct[levels.nlargest(_COMPARED_COLUMNS).index]
    varied = varied.loc[:, levels[varied.columns] > levels.max() / 10]
    near = _near_rows(((varied - varied.mean()) / varied.std()).fillna(0).to_numpy())
    return pd.factorize(near[samples])[0] if near.max() + 1 >= _FEWEST_SAMPLES else samples


def _equal_rows(values: np.ndarray) -> np.ndarray:
    """Single precision keeps rows equal when a spreadsheet drops the last digits."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values.astype(np.float32)), index=False))[0]


def _near_rows(points: np.ndarray) -> np.ndarray:
    """Repeats show as a few close neighbours, and then a clear gap to the next."""
    if points.shape[1] < 2:
        return np.arange(len(points))
    tree = KDTree(points)
    distances = tree.query(points[:: 1 + len(points) // _PROBES], min(_MOST_REPEATS, len(points) // 8) + 2)[0][:, 1:]
    gaps = distances[:, 1:] / (distances[:, :-1] + 1e-9)
    last, is_repeated = gaps.shape[1] - 1 - (gaps > _CLEAR_GAP)[:, ::-1].argmax(axis=1), (gaps > _CLEAR_GAP).any(axis=1)
    if is_repeated.mean() < _REPEATED_SHARE:
        return np.arange(len(points))
    inside, outside = (np.median(distances[is_repeated, last[is_repeated] + step]) for step in (0, 1))
    pairs = tree.query_pairs(np.sqrt(inside * outside), output_type="ndarray")
    return connected_components(coo_array((np.ones(len(pairs)), pairs.T), shape=[len(points)] * 2))[1]

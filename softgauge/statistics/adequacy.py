"""KMO and Bartlett's test: whether columns share enough for PCA to be worthwhile."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from softgauge.schemas.errors import listed
from softgauge.statistics.components import correlation, is_constant

_SINGULAR = 1e-11


@dataclass(frozen=True)
class Kmo:
    """Adequate above 0.7. Where it is NaN, `undefined` says why."""

    overall: float
    per_column: pd.Series
    undefined: str = ""

    def __float__(self) -> float:
        return self.overall


@dataclass(frozen=True)
class Bartlett:
    """A small p says that the columns are correlated. Where it is NaN, `undefined` says why."""

    chi2: float
    df: int
    p: float
    undefined: str = ""


def kmo(frame: pd.DataFrame) -> Kmo:
    """The Kaiser-Meyer-Olkin measure of a frame's number columns."""
    frame = without_gaps(frame)
    if reason := _why_undefined(frame):
        return Kmo(np.nan, pd.Series(np.nan, frame.columns), reason)
    correlations = correlation(frame.to_numpy())
    precision = np.linalg.inv(correlations)
    partials = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    shared, unique = ((matrix**2).sum(axis=0) - 1 for matrix in (correlations, partials))
    with np.errstate(invalid="ignore"):
        return Kmo(float(shared.sum() / (shared + unique).sum()), pd.Series(shared / (shared + unique), frame.columns))


def bartlett(frame: pd.DataFrame) -> Bartlett:
    """Bartlett's test of sphericity on a frame's number columns."""
    frame = without_gaps(frame)
    rows, columns = frame.shape
    df = columns * (columns - 1) // 2
    if reason := _why_undefined(frame):
        return Bartlett(np.nan, df, np.nan, reason)
    # The determinant itself underflows on a few dozen correlated columns.
    chi2 = -(rows - 1 - (2 * columns + 5) / 6) * np.linalg.slogdet(correlation(frame.to_numpy())).logabsdet
    return Bartlett(float(chi2), df, float(chdtrc(df, chi2)))


def dependent_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that are constant, or that take part in an exact linear relation."""
    frame = without_gaps(frame)
    eigenvalues, vectors = np.linalg.eigh(correlation(frame.to_numpy()))
    return list(frame.columns[np.linalg.norm(vectors[:, eigenvalues < _SINGULAR], axis=1) > 1e-5])


def without_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """The complete rows, as SPSS takes them. If those are under half, all rows with gaps at the median."""
    frame = pd.DataFrame(frame).select_dtypes("number").astype("float64")
    is_complete = frame.notna().all(axis=1)
    if is_complete.all():
        return frame
    return frame[is_complete] if is_complete.mean() >= 0.5 else frame.fillna(frame.median().fillna(0))


def _why_undefined(frame: pd.DataFrame) -> str:
    rows, columns = frame.shape
    if columns < 2:
        return "they need at least two number columns"
    if rows <= columns:
        return f"{columns} columns ({listed(frame.columns, 3)}) need more than {rows} rows"
    constant = list(frame.columns[is_constant(frame.to_numpy())])
    related = [name for name in dependent_columns(frame) if name not in constant]
    reasons = {"constant or empty": constant, "in an exact linear relation": related}
    return "; ".join(f"{reason}: {listed(names)}" for reason, names in reasons.items() if names)

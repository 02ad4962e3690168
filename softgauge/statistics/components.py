"""Principal components of a correlation matrix."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Components:
    """Largest first. `vectors` has a column for each component."""

    eigenvalues: np.ndarray
    vectors: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.eigenvalues / (self.eigenvalues.sum() or 1)

    @property
    def loadings(self) -> np.ndarray:
        """The correlation of each column with each component."""
        return self.vectors * np.sqrt(self.eigenvalues)


def is_constant(X: np.ndarray) -> np.ndarray:
    return np.ptp(X, axis=0) <= 1e-12 * np.abs(X).max(axis=0)


def correlation(X: np.ndarray) -> np.ndarray:
    """A constant column gets zeros, on the diagonal too."""
    centred = X - X.mean(axis=0)
    centred /= np.where(is_constant(X), np.inf, np.linalg.norm(centred, axis=0))
    return centred.T @ centred


def principal_components(X: np.ndarray) -> Components:
    eigenvalues, vectors = np.linalg.eigh(correlation(X))
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])
    return Components(eigenvalues[::-1].clip(0), vectors[:, ::-1])


def count_to_keep(eigenvalues: np.ndarray, variance: float = 0.85, least_eigenvalue: float = 1) -> int:
    """The fewest components that reach a share of the variance, none of them below `least_eigenvalue`."""
    enough = np.searchsorted(np.cumsum(eigenvalues), variance * np.sum(eigenvalues) - 1e-9) + 1
    return max(1, int(min(enough, np.sum(eigenvalues >= least_eigenvalue - 1e-9))))

"""Least-squares support vector regression with a Gaussian kernel, plain and sparse-robust."""

from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from softgauge.estimators.formulas import KernelSum
from softgauge.schemas.errors import SettingError

_MAD_TO_SIGMA = 1.4826
_MOST_REWEIGHTINGS = 30
_STABLE_WEIGHTS = 0.01


def gaussian_kernel(A: np.ndarray, B: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(cdist(A, B, "sqeuclidean") / (-2 * sigma**2))


def refuse_non_positive(**values: float) -> None:
    for name, value in values.items():
        if not value > 0:
            raise SettingError(f"{name} must be above 0, not {value}.")


class _KernelExpansion(RegressorMixin, BaseEstimator):
    sigma: float
    basis_: np.ndarray
    dual_coef_: np.ndarray
    intercept_: float

    @property
    def formula_(self) -> KernelSum:
        return KernelSum(self.basis_, self.dual_coef_, self.intercept_, gamma=1 / (2 * self.sigma**2))

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.formula_.predict(validate_data(self, X, reset=False, dtype=np.float64))


class LSSVR(_KernelExpansion):
    """Solves [0 1ᵀ; 1 K + I/C] [b; α] = [0; y] for the kernel exp(−‖a−b‖²/2σ²). Standardise X first."""

    def __init__(self, C: float = 10.0, sigma: float = 3.0) -> None:
        self.C = C
        self.sigma = sigma

    def fit(self, X: Any, y: Any) -> Self:
        refuse_non_positive(C=self.C, sigma=self.sigma)
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        system = gaussian_kernel(X, X, self.sigma) + np.eye(len(X)) / self.C
        for_y, for_ones = cho_solve(cho_factor(system), np.column_stack([y, np.ones(len(y))])).T
        self.basis_, self.intercept_ = X, for_y.sum() / for_ones.sum()
        self.dual_coef_ = for_y - self.intercept_ * for_ones
        return self


class SparseRobustLSSVR(_KernelExpansion):
    """LS-SVR on a basis of few rows, fitted to all rows, with outliers weighted down.

    The basis, `support_`, is a maximal subset that is linearly independent in kernel space to within `tol`,
    cut to the share `max_basis` of the rows. `weights_` are IGG-III weights of the scaled residual u:
    1 up to `k0`, falling to 0 at `k1`.
    """

    def __init__(
        self,
        C: float = 10.0,
        sigma: float = 3.0,
        *,
        tol: float = 1e-3,
        max_basis: float = 1.0,
        k0: float = 1.5,
        k1: float = 3.0,
    ) -> None:
        self.C = C
        self.sigma = sigma
        self.tol = tol
        self.max_basis = max_basis
        self.k0 = k0
        self.k1 = k1

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        basis = SparseBasis(X, self.sigma, self.tol, self.max_basis)
        self.dual_coef_, self.intercept_, self.weights_ = basis.solve(y, self.C, self.k0, self.k1)
        self.support_, self.basis_ = basis.support, X[basis.support]
        return self


class SparseBasis:
    """Pivoted Cholesky gives K ≈ LLᵀ, which turns LS-SVR into ridge regression on the columns of L."""

    def __init__(self, X: np.ndarray, sigma: float, tol: float, max_basis: float) -> None:
        refuse_non_positive(sigma=sigma, tol=tol, max_basis=max_basis)
        factor, pivots, rank, _ = dpstrf(gaussian_kernel(X, X, sigma), tol=tol, lower=True)
        rank = max(1, min(rank, int(max_basis * len(X))))
        self.support = pivots[:rank] - 1
        self._design = np.ones((len(X), rank + 1))
        self._design[pivots - 1, :rank] = np.tril(factor[:, :rank])
        self._gram = self._design.T @ self._design

    def solve(self, y: np.ndarray, C: float, k0: float, k1: float) -> tuple[np.ndarray, float, np.ndarray]:
        """The basis rows' coefficients, the intercept, and each row's weight."""
        refuse_non_positive(C=C, k0=k0)
        design, weights = self._design, np.ones(len(y))
        penalised = self._gram + np.diag([1 / C] * len(self.support) + [0])
        for _ in range(_MOST_REWEIGHTINGS):
            # Most weights are 1, so it is cheaper to take away what the others lose.
            lost = design[weights < 1] * np.sqrt(1 - weights[weights < 1, None])
            solution = np.linalg.solve(penalised - lost.T @ lost, (weights * y) @ design)
            used, weights = weights, igg3_weights(y - design @ solution, k0, k1)
            if np.abs(weights - used).max() < _STABLE_WEIGHTS or weights.sum() < 1:
                break
        coefficients = solve_triangular(design[self.support, :-1].T, solution[:-1], check_finite=False)
        return coefficients, solution[-1], used


def igg3_weights(residuals: np.ndarray, k0: float, k1: float) -> np.ndarray:
    centred = np.abs(residuals - _median(residuals))
    u = centred / (_MAD_TO_SIGMA * _median(centred) or np.inf)
    if k0 >= k1:  # no band in which weights fall
        return (u <= k0).astype(float)
    u = u.clip(k0, k1)
    return k0 / u * ((k1 - u) / (k1 - k0)) ** 2


def _median(values: np.ndarray) -> float:
    """`np.median` spends five times as long on its checks, in the innermost loop of a search."""
    ordered = np.sort(values)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2

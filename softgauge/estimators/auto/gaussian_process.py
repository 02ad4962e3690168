"""A Gaussian process with a length scale for each input: Matérn plus linear plus noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import minimize

_LIKELIHOOD_ROWS = 300
_EXACT_ROWS = 1_000
_BASIS_ROWS = 600
_MOST_ROWS = 8_000
_ITERATIONS = 25
_BLOCK_ROWS = 64  # of a kernel matrix at a time, so that it stays in the cache
_START_VARIANCES = np.log([0.7, 0.2, 0.1])  # Matérn, linear, noise


@dataclass(frozen=True)
class GaussianProcess:
    """`smooth` chooses Matérn 5/2 over 3/2. The rows of `basis` are multiplied by `scales` already.

    scikit-learn's own keeps an n × n gradient for each input, which is too slow for many inputs.
    """

    smooth: bool
    scales: np.ndarray
    basis: np.ndarray
    weights: np.ndarray
    slopes: np.ndarray
    intercept: float

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, smooth: bool, seed: int, samples: int = 1) -> Self:
        """The costs are bounded: the likelihood is that of `samples` of about 300 rows, and past 1,000 rows the
        prediction is a sum over a basis of 600, fitted to up to 8,000.
        """
        order = np.random.default_rng(seed).permutation(len(X))[:_MOST_ROWS]
        X, y, inputs = X[order], y[order], X.shape[1]
        likeliest = _likeliest(X[: samples * _LIKELIHOOD_ROWS], y[: samples * _LIKELIHOOD_ROWS], smooth)
        scales, (signal, linear, noise) = likeliest[:inputs], likeliest[inputs:]
        basis = (X if len(X) <= _EXACT_ROWS else X[:_BASIS_ROWS]) * scales
        kernel = np.vstack(list(_kernel_blocks(X * scales, basis, _squared_lengths(basis), smooth)))
        lines = np.column_stack([X / np.sqrt(inputs), np.ones(len(X))]) * np.sqrt(linear)
        if len(X) <= _EXACT_ROWS:
            dual = np.linalg.solve(signal * kernel + lines @ lines.T + noise * np.eye(len(X)), y)
            weights, line = signal * dual, lines.T @ dual
        else:
            whitening = np.sqrt(signal) * inverse_factor(kernel[:_BASIS_ROWS] + 1e-7 * np.eye(_BASIS_ROWS)).T
            curves = kernel @ whitening
            unexplained = max(0, signal - np.vdot(curves, curves) / len(X))  # what the basis misses is noise
            design = np.hstack([curves, lines])
            solution = np.linalg.solve(design.T @ design + (noise + unexplained) * np.eye(design.shape[1]), y @ design)
            weights, line = whitening @ solution[:_BASIS_ROWS], solution[_BASIS_ROWS:]
        return cls(smooth, scales, basis, weights, line[:-1] * np.sqrt(linear / inputs), line[-1] * np.sqrt(linear))

    def predict(self, X: np.ndarray) -> np.ndarray:
        blocks = _kernel_blocks(X * self.scales, self.basis, self._lengths, self.smooth)
        return np.concatenate([block @ self.weights for block in blocks]) + X @ self.slopes + self.intercept

    @cached_property
    def _lengths(self) -> np.ndarray:
        return _squared_lengths(self.basis)


def _likeliest(X: np.ndarray, y: np.ndarray, smooth: bool) -> np.ndarray:
    """Each input's scale, and then the three variances."""
    inputs = X.shape[1]
    start = np.concatenate([np.full(inputs, -np.log(inputs) / 2), _START_VARIANCES])
    blocks = np.array_split(np.arange(len(X)), max(1, round(len(X) / _LIKELIHOOD_ROWS)))
    samples = [(X[block], y[block], X[block] @ X[block].T / inputs + 1) for block in blocks]

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(_prior(logs - start), *(_loss(logs, *s, smooth) for s in samples), strict=True)
        return sum(values), np.sum(gradients, axis=0)

    bounds = [(-8, 3)] * inputs + [(-8, 6), (-10, 6), (-11, 2)]
    options = {"maxiter": _ITERATIONS, "maxfun": _ITERATIONS + 8, "ftol": 1e-4}
    return np.exp(minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x)


def _kernel_blocks(scaled: np.ndarray, basis: np.ndarray, lengths: np.ndarray, smooth: bool) -> Iterator[np.ndarray]:
    for start in range(0, len(scaled), _BLOCK_ROWS):
        distance = _distances(scaled[start : start + _BLOCK_ROWS], basis, lengths)
        yield _matern(distance, np.exp(-distance), smooth)


def _matern(distance: np.ndarray, decay: np.ndarray, smooth: bool) -> np.ndarray:
    kernel = distance / 3 + 1 if smooth else np.ones_like(distance)
    kernel *= distance
    kernel += 1
    kernel *= decay
    return kernel


def _loss(logs: np.ndarray, X: np.ndarray, y: np.ndarray, linear: np.ndarray, smooth: bool) -> tuple[float, np.ndarray]:
    """The negative log likelihood of the log scales and variances, and its gradient.

    With Q = K⁻¹ − ααᵀ, the likelihood's derivative by any θ is ½ Σ Q ∘ ∂K/∂θ. For all scales together
    that is one matrix product.
    """
    inputs = X.shape[1]
    scaled, variances = X * np.exp(logs[:inputs]), np.exp(logs[inputs:])
    distance = _distances(scaled, scaled, _squared_lengths(scaled))
    decay = np.exp(-distance)
    matern = _matern(distance, decay, smooth)
    K = variances[0] * matern
    K += variances[1] * linear
    K.flat[:: len(K) + 1] += variances[2]
    factor = inverse_factor(K)
    Q = factor.T @ factor
    alpha = Q @ y
    Q -= np.outer(alpha, alpha)
    by_variance = variances / 2 * [np.vdot(Q, matern), np.vdot(Q, linear), np.trace(Q)]
    Q *= decay * (distance + 1) / 3 if smooth else decay
    by_scale = variances[0] * ((Q @ scaled * scaled).sum(axis=0) - Q.sum(axis=1) @ scaled**2)
    return y @ alpha / 2 - np.log(factor.diagonal()).sum(), np.concatenate([by_scale, by_variance])


def _prior(moved: np.ndarray) -> tuple[float, np.ndarray]:
    """It draws the scales towards each other, so that few rows cannot single out an input by luck."""
    scales, variances = np.split(moved, [-len(_START_VARIANCES)])
    apart = scales - scales.mean() * (1 - 1 / (4 * len(scales)))
    gradient = np.concatenate([apart / 2, variances / 9])
    return moved @ gradient / 2, gradient


def inverse_factor(K: np.ndarray) -> np.ndarray:
    """The inverse of K's Cholesky factor, by halves. Unlike SciPy's LAPACK, products let other threads run."""
    if len(K) <= 48:
        return np.linalg.inv(np.linalg.cholesky(K))
    half, inverse = len(K) // 2, np.zeros_like(K)
    upper = inverse[:half, :half] = inverse_factor(K[:half, :half])
    below = K[half:, :half] @ upper.T
    lower = inverse[half:, half:] = inverse_factor(K[half:, half:] - below @ below.T)
    inverse[half:, :half] = -lower @ (below @ upper)
    return inverse


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def _distances(A: np.ndarray, B: np.ndarray, squared_lengths: np.ndarray) -> np.ndarray:
    squares = -2 * A @ B.T
    squares += _squared_lengths(A)[:, None]
    squares += squared_lengths
    return np.sqrt(np.abs(squares, out=squares), out=squares)

"""Ways to get a fold's validation predictions for many settings without fitting each one."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg.lapack import dormqr, dptsv, dsytrd
from sklearn.base import clone

from softgauge.estimators.lssvr import LSSVR, SparseBasis, SparseRobustLSSVR, gaussian_kernel, refuse_non_positive
from softgauge.estimators.trees import Forest, grow_trees, is_plain
from softgauge.schemas.errors import SettingError

Params = dict[str, Any]


class FoldData(NamedTuple):
    X_train: Any
    y_train: np.ndarray
    X_valid: Any
    y_valid: np.ndarray


class Refit:
    """No shortcut: a fit for each setting. A subclass serves all values of its `free` parameters at once."""

    free: ClassVar[tuple[str, ...]] = ()

    def __init__(self, estimator: Any, fold: FoldData) -> None:
        self.estimator = estimator
        self.fold = fold

    def predict(self, params: Mapping[str, Any]) -> np.ndarray:
        return clone(self.estimator).fit(self.fold.X_train, self.fold.y_train).predict(self.fold.X_valid)


class SharedTrees(Refit):
    """A forest grown to full depth holds every smaller one.

    Its first k trees are the forest with n_estimators=k. Stopping a row's descent at depth d, or at the
    first node with fewer than s samples, gives max_depth=d and min_samples_split=s. This is the same
    estimator in distribution, not bit for bit.
    """

    free = ("n_estimators", "max_depth", "min_samples_split")

    def __init__(self, estimator: Forest, fold: FoldData) -> None:
        super().__init__(estimator, fold)
        unpruned = clone(estimator).set_params(max_depth=None, min_samples_split=2)
        self._growing = grow_trees(unpruned, fold.X_train, fold.y_train)
        self._X_valid = np.ascontiguousarray(fold.X_valid, dtype=np.float32)
        # All trees' nodes end to end, and for each tree the leaf of each validation row.
        self._nodes: list[np.ndarray] = []
        self._leaves = np.empty((0, len(self._X_valid)), dtype=np.intp)
        self._cut_at: tuple[float, float] | None = None
        self._cut = self._leaves

    def predict(self, params: Mapping[str, Any]) -> np.ndarray:
        trees, depth, split = (params.get(name, getattr(self.estimator, name)) for name in self.free)
        if isinstance(split, float):
            split = np.ceil(split * len(self.fold.y_train))
        if trees < 1 or split < 1 or (depth is not None and depth < 1):
            raise SettingError(f"Forest size, depth and split must be positive, not {dict(params)}.")
        if trees > len(self._leaves):
            self._grow(trees - len(self._leaves))
        if self._cut_at != (limits := (depth or np.inf, split)):
            self._cut, self._cut_at = self._cut_back(*limits), limits
        values = self._nodes[0]
        return values[self._cut[:trees]].mean(axis=0)

    def _grow(self, more: int) -> None:
        trees = list(islice(self._growing, more))
        sizes = [tree.node_count for tree in trees]
        starts, known = np.cumsum([0, *sizes[:-1]]), len(self._nodes[0]) if self._nodes else 0
        values, left, right, samples = (
            np.concatenate([getattr(tree, field) for tree in trees])
            for field in ("value", "children_left", "children_right", "n_node_samples")
        )
        start, inner = np.repeat(starts, sizes), np.flatnonzero(left >= 0)
        parent = start.copy()  # a root is its own parent
        parent[(start + left)[inner]] = parent[(start + right)[inner]] = inner
        depth = np.concatenate([tree.compute_node_depths() for tree in trees]) - 1
        grown = [values[:, :, 0], parent + known, depth.astype(np.int16), samples[parent].astype(np.int32)]
        self._nodes = [np.concatenate(pair) for pair in zip(self._nodes, grown, strict=True)] if known else grown
        leaves = np.array([tree.apply(self._X_valid) for tree in trees]) + (starts + known)[:, None]
        self._leaves, self._cut_at = np.concatenate([self._leaves, leaves]), None

    def _cut_back(self, max_depth: float, min_split: float) -> np.ndarray:
        """The node at which each validation row now stops in each tree."""
        _, parent, depth, parent_size = self._nodes
        stands = (depth <= max_depth) & (parent_size >= min_split)
        step = np.where(stands, np.arange(len(parent)), parent)
        stops = step[self._leaves]
        while not np.array_equal(stops, higher := step[stops]):  # each round doubles the stride
            stops, step = higher, step[step]
        return stops


class SharedKernel(Refit):
    """With K = QTQᵀ and T tridiagonal, (K + I/C)⁻¹ is Q(T + I/C)⁻¹Qᵀ: one decomposition serves every C.

    This is the first third of an eigendecomposition, and all of it that is needed.
    """

    free = ("C",)
    _parts: tuple[np.ndarray, ...] = ()

    def predict(self, params: Mapping[str, Any]) -> np.ndarray:
        refuse_non_positive(C=(C := params.get("C", self.estimator.C)), sigma=self.estimator.sigma)
        diagonal, beside, sides, reflectors, factors, kernel = self._parts = self._parts or self._decompose()
        for_y, for_ones = _reflect("N", reflectors, factors, dptsv(diagonal + 1 / C, beside, sides)[2]).T
        intercept = for_y.sum() / for_ones.sum()
        return kernel @ (for_y - intercept * for_ones) + intercept

    def _decompose(self) -> tuple[np.ndarray, ...]:
        X, y, X_valid, _ = (np.asarray(part, dtype=float) for part in self.fold)
        K = gaussian_kernel(X, X, self.estimator.sigma)
        packed, diagonal, beside, factors, _ = dsytrd(K.T, lower=True, lwork=32 * len(K), overwrite_a=True)
        reflectors = np.asfortranarray(packed[1:, :-1])
        sides = _reflect("T", reflectors, factors, np.column_stack([y, np.ones(len(y))]))
        return diagonal, beside, sides, reflectors, factors, gaussian_kernel(X_valid, X, self.estimator.sigma)


def _reflect(how: str, reflectors: np.ndarray, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Q or Qᵀ times some columns. Q leaves the first row alone."""
    return np.vstack([columns[:1], dormqr("L", how, reflectors, factors, columns[1:], lwork=2)[0]])


class SharedBasis(Refit):
    """The sparse basis depends on σ alone, so only the reweighting is done again for another C."""

    free = ("C",)

    _basis: tuple[SparseBasis, np.ndarray] | None = None

    def _find_basis(self) -> tuple[SparseBasis, np.ndarray]:
        X, X_valid, model = (np.asarray(self.fold.X_train, float), np.asarray(self.fold.X_valid, float), self.estimator)
        basis = SparseBasis(X, model.sigma, model.tol, model.max_basis)
        return basis, gaussian_kernel(X_valid, X[basis.support], model.sigma)

    def predict(self, params: Mapping[str, Any]) -> np.ndarray:
        basis, kernel = self._basis = self._basis or self._find_basis()
        model = self.estimator
        coefficients, intercept, _ = basis.solve(self.fold.y_train, params.get("C", model.C), model.k0, model.k1)
        return kernel @ coefficients + intercept


def shortcut_for(estimator: Any, fold: FoldData, tuned: set[str]) -> type[Refit]:
    if isinstance(estimator, Forest) and _can_share_trees(estimator, fold, tuned):
        return SharedTrees
    by_type: dict[type, type[Refit]] = {LSSVR: SharedKernel, SparseRobustLSSVR: SharedBasis}
    return by_type.get(type(estimator), Refit) if "C" in tuned and len(fold.y_train) > 2 else Refit


def _can_share_trees(forest: Forest, fold: FoldData, tuned: set[str]) -> bool:
    """Gaps need scikit-learn's own handling."""
    has_gaps = not all(np.isfinite(np.asarray(X, dtype=float)).all() for X in (fold.X_train, fold.X_valid))
    known = {*SharedTrees.free, "max_features", "min_samples_leaf", "bootstrap", "random_state"}
    return is_plain(forest) and tuned <= known and not has_gaps

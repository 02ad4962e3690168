"""One Gaussian process over tags and time, which takes in results one by one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from softgauge.dynamics.kernel import Block, Kernel, squares
from softgauge.dynamics.triangle import Triangle
from softgauge.dynamics.views import View
from softgauge.dynamics.warp import Warp
from softgauge.estimators.auto.gaussian_process import inverse_factor

_SURPRISE = 3  # standard deviations
_STEP_SHARE, _UNREST = 0.5, 0.3
_CALM = 0.05


@dataclass(frozen=True)
class Member:
    """`projection` takes a row's features, less `centre`, to the member's own, scaled as its kernel wants them."""

    projection: csc_array
    centre: np.ndarray
    warp: Warp
    kernel: Kernel

    def __post_init__(self) -> None:
        object.__setattr__(self, "projection", csc_array(self.projection))  # of many tags, a member sees few

    @classmethod
    def fit(cls, view: View, warp: Warp, features: np.ndarray, values: np.ndarray, blocks: list[Block]) -> Self:
        Z = features @ view.projection
        kernel = Kernel.fit(Z - Z.mean(axis=0), warp.forward(values), blocks, view.groups)
        unscaled = replace(kernel, scales=np.ones(len(kernel.scales)))
        return cls(view.projection * kernel.scales, Z.mean(axis=0) * kernel.scales, warp, unscaled)

    def left_out(self, features: np.ndarray, values: np.ndarray, blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
        """On its own scale, the mean and spread that each result has by the others of its block."""
        means, precisions = self.warp.forward(values), np.ones(len(values))
        for rows, terms in blocks:
            whitening = self.kernel.whitening(self.view(features[rows]), terms)
            precisions[rows] = (whitening**2).sum(axis=0)
            means[rows] -= whitening @ means[rows] @ whitening / precisions[rows]
        return means, precisions**-0.5

    def view(self, features: np.ndarray) -> np.ndarray:
        return (self._transposed @ features.T).T - self.centre

    @cached_property
    def _transposed(self) -> csr_array:
        return self.projection.T


class Posterior:
    """What a member makes of some results.

    With K = LLᵀ, it keeps W = L⁻¹ and z = Wy. For covariances k, the mean is Wk · z and the variance falls by |Wk|²,
    and one more result is one more row of W. That corrects level, gains and curvature at once.

    A surprising result gets further noise of its own, and lets the level take a step there. Each result's `steps`
    is the variance of all steps up to it, so two results share the lesser of theirs.
    """

    def __init__(self, member: Member, room: int) -> None:
        self.member, self.count, self.step, self.unrest = member, 0, 0.0, 1.0
        self._views, self._inverse = np.zeros((room, len(member.centre))), Triangle(room)
        self._whitened, self._weights, self._squares, self.steps, self.noises = np.zeros((5, room))

    @property
    def views(self) -> np.ndarray:
        return self._views[: self.count]

    def reset(
        self, views: np.ndarray, values: np.ndarray, terms: np.ndarray, steps: np.ndarray, noises: np.ndarray
    ) -> None:
        """Start again from these results, all at once."""
        count, kernel = len(values), self.member.kernel
        self.count, self.steps[:count], self.noises[:count] = count, steps, noises
        self._views[:count] = views
        own = np.minimum.outer(steps, steps) + np.diag(kernel.noise + noises)
        self._inverse.fill(inverse := inverse_factor(np.add(*kernel.between(views, views, terms)) + own))
        self._whitened[:count] = whitened = inverse @ self.member.warp.forward(values)
        self._weights[:count], self._weights[count:], self._squares[:count] = whitened @ inverse, 0, squares(views)

    def expect(self, views: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each row: Wk, the mean and the variance of a result, and the part of the mean that time alone gives."""
        count, kernel = self.count, self.member.kernel
        covariances, through_time = kernel.between(views, self._views[:count], terms, self._squares[:count])
        through_time += self.steps[:count]
        covariances += through_time
        shared = self._inverse.times(covariances)
        variance = np.maximum(kernel.own(views) + self.step - squares(shared), kernel.noise)
        return shared, shared @ self._whitened[:count], variance, through_time @ self._weights[:count]

    def mean_through_tags(self, features: np.ndarray, alike: np.ndarray) -> np.ndarray:
        """The rest of the mean. `alike` is the last of the time terms."""
        count, views = self.count, self.member.view(features)
        return self.member.kernel.through_tags(views, self.views, alike, self._squares[:count]) @ self._weights[:count]

    def add(
        self, view: np.ndarray, shared: np.ndarray, error: float, variance: float, noise: float, is_step: bool
    ) -> None:
        """`shared`, `error` and `variance` are as `expect` found them for the result."""
        count, variance = self.count, variance + noise
        excess = max(0, error**2 / (1 if is_step else _SURPRISE**2) - variance * self.unrest)
        self.unrest += _CALM * (min(error**2 / variance, _SURPRISE**2 * self.unrest) - self.unrest)
        stepped = excess * (1 if is_step else _STEP_SHARE)
        self.steps[count], self.noises[count] = self.step + stepped, noise + excess - stepped
        self.step += stepped + _UNREST * excess * (not is_step)
        spread = np.sqrt(variance + excess)
        self._inverse.set_row(row := np.append(-self._inverse.weighted_sum(shared), 1) / spread)
        self._weights[: count + 1] += row * error / spread
        self._squares[count] = view @ view
        self._views[count], self._whitened[count], self.count = view, error / spread, count + 1

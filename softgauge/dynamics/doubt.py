"""Whether a laboratory result is to be believed."""

from collections.abc import Sequence

import numpy as np

from softgauge.dynamics.warp import Warp

_UNHEARD_OF = 10  # standard deviations
_SLIPS = np.array([1, 10, 0.1])
_SLIP_ODDS = 0.01
_TAILS = 4  # degrees of freedom


def is_implausible(values: np.ndarray, warps: Sequence[Warp], means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Whether no member expects anything like a result, or a slipped decimal point explains it better.

    `means` and `spreads` have a row for each member, on its own scale.
    """
    meant = np.multiply.outer(_SLIPS, values)
    off = np.array(
        [(warp.forward(meant) - mean) / spread for warp, mean, spread in zip(warps, means, spreads, strict=True)]
    )
    slopes = np.array([warp.slope(meant) for warp in warps]) * _SLIPS[:, None]
    densities = (slopes / spreads[:, None] * (1 + off**2 / _TAILS) ** (-(_TAILS + 1) / 2)).sum(axis=0)
    return (np.abs(off[:, 0]).min(axis=0) > _UNHEARD_OF) | (_SLIP_ODDS * densities[1:].sum(axis=0) > densities[0])

"""Whether a laboratory result is to be believed."""

from collections.abc import Sequence

import numpy as np

from softgauge.dynamics.warp import Warp

_NEAR, _UNHEARD_OF = 2.5, 10  # standard deviations
_SLIPS = np.array([1, 10, 0.1])
_LEAST_ODDS, _FALSE_SLIPS, _SUSPICION = 0.01, 0.008, 5
_TAILS = 4  # degrees of freedom


def believed(
    values: np.ndarray, warps: Sequence[Warp], means: np.ndarray, spreads: np.ndarray, slips: float
) -> np.ndarray:
    """Each result as it is; or as it was meant, if a slipped decimal point explains it better; or NaN.

    It is NaN if no member expects anything like it. `means` and `spreads` have a row for each member, on its own scale.
    `slips` is the share of this laboratory's results that have slipped so far, and more of them make it more suspect.
    """
    meant, scales = np.multiply.outer(_SLIPS, values), zip(warps, means, spreads, strict=True)
    off = np.array([(warp.forward(meant) - mean) / spread for warp, mean, spread in scales])
    odds = np.where(_SLIPS == 1, 1, _LEAST_ODDS + _SUSPICION * np.clip(slips - _FALSE_SLIPS, 0, 0.02))
    slopes = np.array([warp.slope(meant) for warp in warps]) * (_SLIPS * odds)[:, None]
    likeliest = (slopes / spreads[:, None] * (1 + off**2 / _TAILS) ** (-(_TAILS + 1) / 2)).sum(axis=0).argmax(axis=0)
    nearest, each = np.abs(off).min(axis=0), np.arange(len(values))
    likeliest[nearest[0] <= _NEAR] = 0
    is_near = nearest[likeliest, each] <= np.where(likeliest, _NEAR, _UNHEARD_OF)
    return np.where(is_near, meant[likeliest, each], np.nan)

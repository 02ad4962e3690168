"""What training found out for an engineer: the tags that drive a target, and its short equation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from softgauge.dynamics.equation import Equation


@dataclass(frozen=True)
class Driver:
    """`gain` is in the target's units for one of the tag's, once settled, and lies between `low` and `high`.

    `effect` is by how much the tag's usual moves move the target, and `spread` is the size of those moves. `delay` is
    the time to the middle of the response, and `settling` that to nine tenths of it. `curve` has the tag's values over
    its range, and the target's change from usual at each. `response` has times after a step, and the share that has
    shown by each. `together` are the tags whose effects cannot be told from its own. `doubt` is why advice will not
    move it, as the end of a sentence, or else empty.
    """

    input: str
    gain: float
    low: float
    high: float
    effect: float
    spread: float
    delay: float
    settling: float
    curve: np.ndarray
    response: np.ndarray
    together: list[str]
    doubt: str

    def as_data(self) -> dict[str, Any]:
        return {name: part.tolist() if hasattr(part, "tolist") else part for name, part in vars(self).items()}


@dataclass(frozen=True)
class Insight:
    """One target's. Its drivers come strongest first.

    The RMSEs are on the held-out rows: of an equation and a model that were fitted without them, and of the naive rule.
    """

    drivers: list[Driver]
    equation: Equation
    equation_rmse: float
    model_rmse: float
    naive_rmse: float
    usual: float

"""What a kind of derived feature must offer. Training and prediction both go through it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from softgauge.schemas.recipe import Recipe


class History(Protocol):
    """Features that are made from earlier rows."""

    def learned_from(self, recipe: Recipe) -> dict[str, str | None]:
        """The features that models may use, each with the input that it comes from, if it has one."""

    def for_rules(self, recipe: Recipe) -> list[str]:
        """Further features, which only naive rules and the scale use."""

    def derive(self, values: Mapping[str, Any], recipe: Recipe, rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The features of rows in any order, and which rows have enough history before them."""

    def rule_feature(self, rule: str, target: str) -> str:
        """The feature that is a naive rule's prediction."""

    def needs(self, recipe: Recipe) -> str:
        """How far back it looks, in words."""

    @property
    def scale(self) -> str | None:
        """The feature in units of which the targets are learned."""

    @property
    def scatter(self) -> str | None:
        """The feature that a row's errors grow with, in those units."""

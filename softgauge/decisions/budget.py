"""Spending a budget where each unit of money removes most expected shortage."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, gammainccinv

_LEAST_CHANCE = 0.001  # no unit is bought that is less likely than this to be needed
_HALVINGS = 40
_POINTS = 80
_MOST_TOP_UPS = 200


@dataclass(frozen=True)
class LeadDemand:
    """Each series' demand over its lead time, as a gamma distribution."""

    mean: np.ndarray
    scale: np.ndarray

    def times(self, factor: np.ndarray) -> "LeadDemand":
        return LeadDemand(self.mean * factor, self.scale * factor)

    def chance_above(self, level: np.ndarray) -> np.ndarray:
        return gammaincc(self.mean / self.scale, level.clip(0) / self.scale)

    def level_passed(self, chance: np.ndarray | float) -> np.ndarray:
        return self.scale * gammainccinv(self.mean / self.scale, chance)

    def shortage(self, level: np.ndarray) -> np.ndarray:
        """The units expected to be short. A level below zero is owed already."""
        beyond = self.mean * gammaincc(self.mean / self.scale + 1, level.clip(0) / self.scale)
        return beyond - level * self.chance_above(level)


@dataclass(frozen=True)
class Market:
    """What there is to buy. `held` is on hand and on order, and `weight` is how much a unit short matters."""

    demand: LeadDemand
    held: np.ndarray
    price: np.ndarray
    weight: np.ndarray

    def only(self, rows: np.ndarray) -> "Market":
        demand = LeadDemand(self.demand.mean[rows], self.demand.scale[rows])
        return Market(demand, self.held[rows], self.price[rows], self.weight[rows])

    def cost(self, units: np.ndarray) -> float:
        return float(units @ self.price)

    def service(self, units: np.ndarray) -> float:
        """The weighted share of demand that is expected to be met from stock."""
        demanded = self.demand.shortage(self.held.clip(max=0))
        return float(1 - self.weight @ self.demand.shortage(self.held + units) / (self.weight @ demanded))

    def relief(self, units: np.ndarray) -> np.ndarray:
        """The weighted shortage that these units remove."""
        return self.weight * (self.demand.shortage(self.held) - self.demand.shortage(self.held + units))

    def worth_buying(self, least_merit: float) -> np.ndarray:
        """All units that remove at least that much weighted shortage for each unit of money."""
        chance = np.maximum(least_merit * self.price / self.weight, _LEAST_CHANCE)
        return self._up_to(chance)

    def spend(self, budget: float) -> np.ndarray:
        """Each further unit of a part is less likely to be needed, so one bar for all units finds the best order."""
        low, high = np.log(self._bars)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.cost(self.worth_buying(np.exp(middle))) > budget else (low, middle)
        return self._topped_up(self.worth_buying(np.exp(high)), budget)

    def curves(self) -> dict[str, np.ndarray]:
        """Cost and service, for a rising budget that is spent in either way."""
        orders = {
            "budget spent where it helps most": map(self.worth_buying, np.geomspace(*self._bars[::-1], _POINTS)),
            "one service level for all parts": map(self._up_to, np.linspace(1, _LEAST_CHANCE**0.5, _POINTS) ** 2),
        }
        return {name: np.array([(self.cost(u), self.service(u)) for u in own]) for name, own in orders.items()}

    def _up_to(self, chance: np.ndarray | float) -> np.ndarray:
        """All units that have at least that chance of being needed."""
        level = self.demand.level_passed(np.minimum(chance, 1))
        return np.where(chance < 1, np.round(level - self.held).clip(0), 0)

    @property
    def _bars(self) -> tuple[float, float]:
        """The bars at which all is bought, and nothing that costs money."""
        merit = (self.weight / self.price.clip(1e-12))[self.price > 0]
        return (_LEAST_CHANCE * merit.min(), 2 * merit.max()) if len(merit) else (1, 1)

    def _topped_up(self, units: np.ndarray, budget: float) -> np.ndarray:
        """What is left when the next best unit is too dear goes to the best ones that it can pay for."""
        most = self.worth_buying(0)
        for _ in range(_MOST_TOP_UPS):
            fits = (units < most) & (self.price <= budget - self.cost(units))
            if not fits.any():
                break
            merit = self.weight * self.demand.chance_above(self.held + units + 0.5) / self.price.clip(1e-12)
            units[np.argmax(np.where(fits, merit, -1))] += 1
        return units

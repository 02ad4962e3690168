"""What advice is asked for, checked against what the model can answer for."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.tables.matching import match_headers

if TYPE_CHECKING:
    from softgauge.model.model import Model

Limits: TypeAlias = tuple[float | None, float | None]
Moves: TypeAlias = str | Iterable[str] | Mapping[str, Limits | None]

_SET_POINTS = np.arange(-600, 601) / 50  # in the model's usual errors


class Request:
    """An aim is a target's value, or the most that one of its chances may be. `refused` says why inputs stay still."""

    def __init__(self, model: "Model", aim: Mapping[str, float], move: Moves) -> None:
        recipe = model.recipe
        if recipe.demand:
            raise InputError("A demand model gives no advice. `order` works out what to buy.")
        chances = {f"{name}_chance_{own.chance.name}": name for name, own in recipe.targets.items() if own.chance}
        possible = recipe.targets | dict.fromkeys(chances, Column())
        self._aims = {_named(name, possible, "target"): _number(name, value) for name, value in aim.items()}
        self.targets = [chances.get(name, name) for name in self._aims]
        if not self.targets or len(set(self.targets)) < len(self.targets):
            raise InputError("Give one aim for a target, as in kappa=20.")
        if any(not 0 < value < 1 for name, value in self._aims.items() if name in chances):
            raise InputError("The limit of a chance lies between 0 and 1, as in 0.05 or 5%.")
        self.drivers = {name: {own.input: own for own in model.insights[name].drivers} for name in self.targets}
        wishes = move if isinstance(move, Mapping) else dict.fromkeys([move] if isinstance(move, str) else move)
        numbers = {name: recipe.columns[name] for name in recipe.number_inputs}
        stated = {_named(name, numbers, "number input"): own or (None, None) for name, own in wishes.items()}
        self.refused = [f"{tag} is not moved, since {why}." for tag in stated if (why := self._doubt(tag))]
        self.moved = [tag for tag in stated if not self._doubt(tag)]
        if not self.moved and (stated or self._aims.keys() - chances):
            able = {tag: None for own in self.drivers.values() for tag in own if not self._doubt(tag)}
            cure = f"Advice can move {listed(able)}." if able else "No input of this model has a gain to advise on."
            raise InputError(" ".join([*(self.refused or ["Name the inputs to move."]), cure]))
        by_target = [[own.get(tag) for tag in self.moved] for own in self.drivers.values()]
        self.gains = np.array([[own.gain if own else 0 for own in row] for row in by_target])
        self.gain_errors = np.array([[(own.high - own.low) / 4 if own else 0 for own in row] for row in by_target])
        known = [next(own[tag] for own in self.drivers.values() if tag in own) for tag in self.moved]
        self.spreads = np.array([own.spread for own in known])
        self._seen = np.array([own.curve[0, [0, -1]] for own in known])
        self._stated = np.array([_bounds(tag, stated[tag], numbers[tag]) for tag in self.moved])

    def limits(self, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Within what training saw, unless an input stands beyond that already; and always within what is stated."""
        low, high = np.minimum(self._seen[:, 0], now), np.maximum(self._seen[:, 1], now)
        return low.clip(*self._stated.T), high.clip(*self._stated.T)

    def aims(self, model: "Model", x: np.ndarray, unmoved: np.ndarray) -> np.ndarray:
        """For a chance, the nearest value of its target that keeps the chance within its limit."""
        aims = np.array(list(self._aims.values()))
        for at, (name, target) in enumerate(zip(self._aims, self.targets, strict=True)):
            if name != target:
                values = unmoved[at] + model.memory.rmse[list(model.recipe.targets).index(target)] * _SET_POINTS
                chances = model.chances(target, values, x)
                if not (is_safe := chances <= aims[at]).any():
                    raise InputError(f"The least {name} that the data can vouch for is {chances.min():.2g}.")
                nearest = np.flatnonzero(is_safe)[np.abs(_SET_POINTS[is_safe]).argmin()]
                aims[at] = values[np.clip(nearest + np.sign(_SET_POINTS[nearest]).astype(int), 0, len(values) - 1)]
        return aims

    def in_words(self, model: "Model", figures: Mapping[str, float], obstacle: str) -> str:
        recipe, time = model.recipe, model.recipe.named("time")
        clock = "rows" if not time else "minutes" if recipe.columns[time].type == "date" else time

        def amount(name: str, part: str) -> str:
            return f"{figures[f'{name}_{part}']:.5g} {recipe.declared[name].unit}".rstrip()

        def change(tag: str) -> str:
            verb = "raise" if figures[f"{tag}_move"] > 0 else "lower"
            return f"{verb} {tag} from {amount(tag, 'now')} to {amount(tag, 'advised')}"

        sizes = np.abs([figures[f"{tag}_move"] for tag in self.moved]) / self.spreads
        moves = [change(tag) for tag, size in zip(self.moved, sizes, strict=True) if size > 1e-4]
        opening = " and ".join(filter(None, [", ".join(moves[:-1]), *moves[-1:]])) or "move nothing"
        said = [f"{opening[0].upper()}{opening[1:]}."] if self.moved else []
        for aim, name in zip(self._aims, self.targets, strict=True):
            limit, ends = self._aims[aim], f"between {figures[f'{name}_lo']:.5g} and {amount(name, 'hi')}"
            unmoved = f"; unmoved, at {amount(name, 'unmoved')}" if moves else ""
            half, most = figures[f"{name}_delay"], figures[f"{name}_settling"]
            if aim != name:
                said.append(f"A set point of {amount(name, 'aim')} for {name} keeps {aim} within {limit:.3g}.")
            said.append(f"Expect {name} at {amount(name, 'expected')}, {ends}{unmoved}.")
            if half:
                said.append(f"Half of that shows after {_time_text(half)} {clock}, and most after {_time_text(most)}.")
        if obstacle and self.moved:
            said.append(f"The aim is not reached. {obstacle}")
        return " ".join([*said, *self.refused])

    def _doubt(self, tag: str) -> str:
        found = [own[tag] for own in self.drivers.values() if tag in own]
        return next(filter(None, (own.doubt for own in found)), "") if found else "the data shows no clear effect of it"


def _time_text(time: float) -> str:
    return f"{time:,.0f}" if time >= 10 else f"{time:.2g}"


def _named(typed: str, columns: Mapping[str, Column], kind: str) -> str:
    for name in match_headers([str(typed)], columns):
        return name
    hint = did_you_mean(str(typed), columns) or f" It has {listed(columns)}."
    raise InputError(f"'{typed}' is no {kind} of this model.{hint}")


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not np.isfinite(value):
        raise InputError(f"The aim or limit for '{name}' must be a number, not {value!r}.")
    return float(value)


def _bounds(tag: str, stated: Limits, column: Column) -> tuple[float, float]:
    low, high = (own if given is None else _number(tag, given) for given, own in zip(stated, column.range, strict=True))
    if (low := max(low, column.range[0])) > (high := min(high, column.range[1])):
        raise InputError(f"The limits of '{tag}' leave it no value.")
    return low, high

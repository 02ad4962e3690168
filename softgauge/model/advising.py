"""The least moves of some inputs that bring a target to its aim."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import ndtri

from softgauge.dynamics.equation import Term
from softgauge.model.aims import Request
from softgauge.model.insight import Driver
from softgauge.model.past import TablesPast
from softgauge.schemas.errors import InputError
from softgauge.tables.conversion import Unread

if TYPE_CHECKING:
    from softgauge.model.model import Model

MOST_ROWS = 1_000
_ROUNDS, _PATH = 25, 21
_NEAR = 0.05  # of the model's usual error
_INSISTENCE = 300  # how much more a miss counts than a move
_OFF_THE_DATA = "Further moves would make a row unlike any in training."
_AT_THE_LIMITS = "The inputs can do no more within their limits."


class Outcome(NamedTuple):
    """By aimed target: where it settles, and its interval."""

    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray


def advised(
    model: "Model",
    request: Request,
    given: Mapping[str, Any],
    unread: list[Unread],
    past: TablesPast,
    only_latest: bool = False,
) -> dict[str, np.ndarray]:
    """`predict`'s labels and status, with the advice. With a history, only the latest row gets any."""
    answer = model.judge(given, unread, past)
    rows = [past.latest_row] if only_latest or model.features.history else list(range(len(answer["status"])))
    if len(rows) > MOST_ROWS:
        raise InputError(f"Advice is for {MOST_ROWS:,} rows at most, not {len(rows):,}.")
    cases = {row: _Case(model, request, past, {name: own[row] for name, own in answer.items()}, row) for row in rows}
    advice = {row: case.advice() for row, case in cases.items()}
    columns = {name: answer[name] for name in model.recipe.labels if name in answer}
    columns |= {name: np.full(len(answer["status"]), None) for name in max(advice.values(), key=len)}
    for row, own in advice.items():
        for name, value in own.items():
            columns[name][row] = value
    return columns | {"status": answer["status"]}


class _Case:
    """One row. Moves count in each input's usual spread, so the least are those with the least sum of squares."""

    def __init__(self, model: "Model", request: Request, past: TablesPast, answer: dict[str, Any], row: int) -> None:
        self._model, self._request, self._past, self._answer, self._row = model, request, past, answer, row
        self._x, self._columns = past.inputs.X[row], [model.features.names.index(tag) for tag in request.moved]
        self._now = self._x[self._columns]
        self._errors = model.memory.rmse[[list(model.recipe.targets).index(name) for name in request.targets]] + 1e-12

    def advice(self) -> dict[str, Any]:
        request, answer = self._request, self._answer
        if answer["status"] == "bad" or np.isnan([*self._now, *(answer[f"{n}_pred"] for n in request.targets)]).any():
            why = answer["note"] or "an input is blank"
            return {"reached": False, "advice": f"There is no advice for this row: {why}."}
        outcome = self._in_time() if self._model.recipe.lags else self._at_once
        unmoved = outcome(np.zeros((1, len(self._now)))).expected[0]
        aims = request.aims(self._model, self._x, unmoved)
        free = self._least_moves(outcome, aims, unmoved) if request.moved else np.zeros(0)
        moves = self._within_domain(free)
        expected, low, high = (part[0] for part in outcome(moves[None]))
        is_reached = bool((np.abs(expected - aims) <= 2 * _NEAR * self._errors).all())
        figures: dict[str, Any] = {}
        for tag, now, move in zip(request.moved, self._now, moves, strict=True):
            figures |= {f"{tag}_now": now, f"{tag}_advised": now + move, f"{tag}_move": move}
        for at, name in enumerate(request.targets):
            parts = {"pred": answer[f"{name}_pred"], "unmoved": unmoved[at], "aim": aims[at], "expected": expected[at]}
            parts |= {"lo": low[at], "hi": high[at]} | self._timing(name, moves)
            figures |= {f"{name}_{part}": float(value) for part, value in parts.items()}
        obstacle = "" if is_reached else _OFF_THE_DATA if (moves != free).any() else _AT_THE_LIMITS
        return figures | {"reached": is_reached, "advice": request.in_words(self._model, figures, obstacle)}

    def _least_moves(
        self, outcome: Callable[[np.ndarray], Outcome], aims: np.ndarray, unmoved: np.ndarray
    ) -> np.ndarray:
        """Solved on the gains. Where the model bends, the gap that is asked of them is corrected until it is met."""
        request, errors = self._request, self._errors
        spreads, (low, high) = request.spreads, request.limits(self._now)
        system = np.vstack([_INSISTENCE * request.gains * spreads / errors[:, None], np.eye(len(spreads))])
        bounds = (low - self._now) / spreads - 1e-12, (high - self._now) / spreads
        asked, trials = aims - unmoved, []
        for round_ in range(_ROUNDS):
            wanted = np.append(_INSISTENCE * asked / errors, np.zeros(len(spreads)))
            moves = np.clip(spreads * lsq_linear(system, wanted, bounds, "bvls").x, low - self._now, high - self._now)
            gap = aims - outcome(moves[None]).expected[0]
            trials.append((np.linalg.norm(gap / errors), moves))
            if trials[-1][0] < _NEAR / 5:
                break
            asked = asked + gap / (1 + round_ / 5)
        return min(trials, key=lambda trial: trial[0])[1]

    def _within_domain(self, moves: np.ndarray) -> np.ndarray:
        """As far towards the moves as the row stays in the domain, or, if it is outside, gets no further from it."""
        path = np.linspace(0, 1, _PATH)[:, None] * moves
        remoteness = self._model.domain.remoteness(self._moved(path))
        return path[np.append(remoteness > max(1, 1.05 * remoteness[0]), True).argmax() - 1]

    def _moved(self, moves: np.ndarray) -> np.ndarray:
        X = np.tile(self._x, (len(moves), 1))
        X[:, self._columns] += moves
        return X

    def _at_once(self, moves: np.ndarray) -> Outcome:
        figures = self._model.figures_at(self._moved(moves))
        parts = [[figures[f"{name}_{part}"] for name in self._request.targets] for part in ("pred", "lo", "hi")]
        return self._widened(moves, *np.transpose(parts, (0, 2, 1)))

    def _in_time(self) -> Callable[[np.ndarray], Outcome]:
        """From the present estimate on: what is still under way from earlier moves, and then the drivers' curves."""
        request, answer = self._request, self._answer
        now, low, high = (np.array([answer[f"{n}_{part}"] for n in request.targets]) for part in ("pred", "lo", "hi"))
        settled = now + [self._under_way(name) for name in request.targets]
        curves = [[_curve(own.get(tag)) for tag in request.moved] for own in request.drivers.values()]
        centre, slope, bend = np.reshape(curves, (len(now), -1, 3)).transpose(2, 0, 1)

        def outcome(moves: np.ndarray) -> Outcome:
            mean_slope = slope + bend * (2 * (self._now - centre) + moves[:, None])
            expected = settled + (moves[:, None] * mean_slope).sum(axis=2)
            return self._widened(moves, expected, expected + low - now, expected + high - now)

        return outcome

    def _under_way(self, target: str) -> float:
        model, moments = self._model, self._past.moments[[self._row]]
        equation, [(line, _)] = model.insights[target].equation, moments.by_line()
        if not (equation.terms and equation.step):
            return 0
        tags = {term.tag for term in equation.terms}
        readings, steps = line.in_steps(model.features.tags(model.recipe), tags, equation.step)
        now = steps[line.rows_at(moments.time)[0]]

        def part(term: Term) -> float:
            return term.part(term.filtered(readings[term.tag]))[now]

        return sum(part(term.prompt()) - part(term) for term in equation.terms)

    def _widened(self, moves: np.ndarray, expected: np.ndarray, low: np.ndarray, high: np.ndarray) -> Outcome:
        """By what the gains' own errors make of the moves."""
        spread = np.linalg.norm(moves[:, None] * self._request.gain_errors, axis=2)
        below, above = np.hypot(
            [expected - low, high - expected], ndtri((1 + self._model.recipe.coverage) / 2) * spread
        )
        return Outcome(expected, expected - below, expected + above)

    def _timing(self, target: str, moves: np.ndarray) -> dict[str, float]:
        """When half of the change has shown, and when nine tenths."""
        drivers = [self._request.drivers[target].get(tag) for tag in self._request.moved]
        made = [(own.response, abs(own.gain * move)) for own, move in zip(drivers, moves, strict=True) if own and move]
        if not made or not made[0][0].size:
            return {"delay": 0, "settling": 0}
        responses, sizes = zip(*made, strict=True)
        times = np.unique(np.concatenate([own[0] for own in responses]))
        shown = np.average([np.interp(times, *own) for own in responses], axis=0, weights=sizes)
        delay, settling = np.interp([0.5, 0.9], np.maximum.accumulate(shown), times)
        return {"delay": delay, "settling": settling}


def _curve(driver: Driver | None) -> tuple[float, float, float]:
    """Its middle, and its slope and bend there."""
    if not driver:
        return 0, 0, 0
    levels, changes = driver.curve
    bend, slope, _ = np.polyfit((levels - levels.mean()) / driver.spread, changes, 2)
    return levels.mean(), slope / driver.spread, bend / driver.spread**2

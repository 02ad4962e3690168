"""Why an estimate is what it is: each input's part in it, and one sentence."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from softgauge.model.past import TablesPast
from softgauge.model.predictor import Predictor
from softgauge.statistics.shapley import shares
from softgauge.tables.conversion import Unread

if TYPE_CHECKING:
    from softgauge.model.model import Model

USUAL, LABORATORY = "usual_level", "laboratory"
_NAMED = 3
_WORTH_NAMING = 0.15  # of the largest part


def explained(
    model: "Model", given: Mapping[str, Any], unread: list[Unread], past: TablesPast
) -> dict[str, np.ndarray]:
    """`predict`'s columns. Before its marks stand, for each target, the parts that add up to it and the sentence."""
    recipe, tags = model.recipe, [name for name in model.recipe.inputs if name in model.intake.columns]
    past.wants_shares = True
    answer = model.judge(given, unread, past)
    marks = {name: answer.pop(name) for name in ("in_domain", "note", "status")}
    predicted = np.column_stack([answer[f"{name}_pred"] for name in recipe.targets])
    if isinstance(model.predictor, Predictor):
        parts, usual = _of_predictor(model, model.predictor, past.inputs.X, tags, predicted)
    else:
        parts, usual = _of_replay(model, past, tags)
    for at, target in enumerate(recipe.targets):
        own = {tag: parts[:, place, at] for place, tag in enumerate(tags) if recipe.is_known(tag, target)}
        if model.features.history or recipe.position:  # it also takes what a target's limits cut off
            rest = LABORATORY if recipe.lags else "history" if recipe.demand else "position"
            own[_unused(rest, tags)] = predicted[:, at] - usual[at] - sum(own.values())
        columns = {_unused(USUAL, tags): usual[at]} | own
        answer |= {f"{target}_from_{name}": part + 0 * predicted[:, at] for name, part in columns.items()}
        answer[f"{target}_why"] = _sentences(model, target, predicted[:, at], usual[at], own)
    return answer | marks


def _of_predictor(
    model: "Model", predictor: Predictor, X: np.ndarray, tags: list[str], predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    recipe, features = model.recipe, model.features
    groups = np.array([tags.index(tag) if tag in tags else len(tags) for tag in features.origins(recipe)])

    # A model from an earlier release knows no usual value for what only its rules and its scale go by.
    usual = np.where(np.isnan(model.usual_row) & (groups == len(tags)), 1, model.usual_row)

    def estimate(_: np.ndarray, probes: np.ndarray) -> np.ndarray:
        return predictor.predict(features.inputs(probes, recipe))

    parts, rows = np.full((len(X), len(tags) + 2, predicted.shape[1]), np.nan), np.isfinite(predicted).any(axis=1)
    if rows.any():
        parts[rows] = shares(estimate, X[rows], usual, groups, len(tags) + 1)
    return parts, estimate(np.zeros(1), usual[None])[0]


def _of_replay(model: "Model", past: TablesPast, tags: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """What results have taught since training shows in the laboratory's part, and in the size of the tags' parts."""
    recipe, columns, inputs = model.recipe, np.array(model.features.tags(model.recipe)), past.inputs
    parts = np.stack([past.shares[:, np.flatnonzero(columns == tag)].sum(axis=1) for tag in tags], axis=1)
    offset = model.features.inputs(model.usual_row[None], recipe).offset[0]
    for at, target in enumerate(recipe.targets.values()):
        if target.reference:
            parts[:, tags.index(target.reference), at] += inputs.offset[:, at] - offset[at]
    if insights := model.memory.insights:
        return parts, np.array([own.usual for own in insights.values()])
    return parts, np.mean(np.asarray(model.memory.target_ends), axis=0)  # the middle of what training saw


def _unused(name: str, tags: list[str]) -> str:
    return _unused(f"{name}_", tags) if name in tags else name


def _sentences(
    model: "Model", target: str, predicted: np.ndarray, usual: float, parts: dict[str, np.ndarray]
) -> np.ndarray:
    names, table, unit = list(parts), np.column_stack(list(parts.values())), model.recipe.targets[target].unit
    error = model.memory.rmse[list(model.recipe.targets).index(target)]
    digits, sentences = int(np.clip(1 - np.floor(np.log10(error)), 0, 9)) if error > 0 else 3, []

    recipe = model.recipe
    rest = "the laboratory's correction" if recipe.lags else "earlier demand" if recipe.demand else "its position"

    def amount(value: float) -> str:
        return f"{value:.{digits}f} {unit}".rstrip()

    def cause(row: int, at: int) -> str:
        subject = names[at] if names[at] in model.recipe.inputs else rest
        return f"{subject} {'adds' if table[row, at] > 0 else 'takes away'} {amount(abs(table[row, at]))}"

    for row, (value, ranked) in enumerate(zip(predicted, np.argsort(-np.abs(table), axis=1)[:, :_NAMED], strict=True)):
        least = max(_WORTH_NAMING * abs(table[row, ranked[0]]), 10.0**-digits)
        causes = ", ".join(cause(row, at) for at in ranked if abs(table[row, at]) >= least)
        where = f"{amount(abs(value - usual))} {'above' if value >= usual else 'below'} its usual {amount(usual)}"
        where = where if abs(value - usual) >= 10.0**-digits / 2 else "as usual"
        sentence = f"{target} is {amount(value)}, {where}: {causes}".removesuffix(": ")
        sentences.append("" if np.isnan(value) else f"{sentence}.")
    return np.array(sentences, dtype=object)

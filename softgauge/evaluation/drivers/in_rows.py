"""The drivers of a model whose rows stand alone, found by moving its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softgauge.evaluation.drivers.checks import CURVE_POINTS, Checked, together
from softgauge.features.dataset import Dataset
from softgauge.model.insight import Driver
from softgauge.model.predictor import Predictor
from softgauge.statistics.folds import thinned

_MOST_DRIVERS = 24
_CURVE_ROWS, _PROBED_ROWS = 40, 6_000
_BEYOND_NOISE, _LIKELY = 2.2, 2  # standard errors


def drivers_in_rows(predictor: Predictor, data: Dataset, target: int, rmse: float) -> list[Driver]:
    """A gain is the model's own mean slope. A tag is listed if it moves the model by more than noise could teach it."""
    recipe, name, rmse = data.recipe, list(data.recipe.targets)[target], np.nan_to_num(rmse)
    rows = data[thinned(data.measured(np.arange(len(data)), [target]), _PROBED_ROWS)]
    probe, tags = _Probe(predictor, rows, target), [tag for tag in recipe.number_inputs if recipe.is_known(tag, name)]
    X = np.ma.masked_invalid(np.column_stack([probe.column(tag) for tag in tags]))
    spreads = X.std(axis=0).filled(0)
    standard = ((X - X.mean(axis=0)) / np.where(spreads, spreads, 1)).filled(0)
    gains, effects = probe.slopes(tags, spreads)
    units = len(np.unique(rows.samples if rows.groups is None or recipe.split.kind != "group" else rows.groups))
    least = _BEYOND_NOISE * rmse / (units * len(rows)) ** 0.25 + 1e-12  # a group's rows count for more than one
    listed = [tag for tag in np.argsort(-effects, kind="stable")[:_MOST_DRIVERS].tolist() if effects[tag] > least]
    left = np.nan_to_num(rows.y[:, target] - predictor.predict(rows.inputs)[:, target])
    left = (left - left.mean()) * max(1, rmse / (left.std() + 1e-12))  # it errs less on the rows that it learned from
    order = np.arange(len(rows)) if rows.groups is None else np.argsort(rows.groups, kind="stable")
    checked = Checked.of(standard[:, listed], gains[listed], left, order)
    is_bent = effects > 2 * np.maximum(np.abs(gains), least)
    return [
        Driver(
            tags[tag],
            **checked.ranged(at, 1 / spreads[tag]),
            effect=effects[tag],
            spread=spreads[tag],
            delay=0,
            settling=0,
            curve=probe.curve(tags[tag]),
            response=np.empty((2, 0)),
            together=together(standard, tag, tags),
            doubt=checked.doubt(at),
        )
        for at, tag in enumerate(listed)
        if abs(gains[tag]) > _LIKELY * checked.plain_errors[at] or is_bent[tag]
    ]


@dataclass(frozen=True)
class _Probe:
    predictor: Predictor
    data: Dataset
    target: int

    def column(self, tag: str) -> np.ndarray:
        return self.data.inputs.X[:, self.data.features.names.index(tag)]

    def slopes(self, tags: Sequence[str], spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the root mean square of the change over one spread of each tag."""
        rows = thinned(np.arange(len(self.data)), int(np.clip(_PROBED_ROWS // len(tags) // 2, 2, 200)))
        changes = np.diff(self._moved(rows, tags, spreads[:, None, None] * np.array([[-0.5], [0.5]])), axis=1)[:, 0]
        means, squares = np.nan_to_num(np.nanmean([changes, changes**2], axis=2))
        return means, np.sqrt(squares)

    def curve(self, tag: str) -> np.ndarray:
        own, rows = self.column(tag), thinned(np.arange(len(self.data)), _CURVE_ROWS)
        levels = np.linspace(np.nanquantile(own, 0.005), np.nanquantile(own, 0.995), CURVE_POINTS)
        [means] = np.nanmean(self._moved(rows, [tag], (levels[:, None] - own[rows])[None]), axis=2)
        return np.array([levels, np.nan_to_num(means - np.interp(np.nanmean(own), levels, means))])

    def _moved(self, rows: np.ndarray, tags: Sequence[str], moves: np.ndarray) -> np.ndarray:
        """By tag, move and row: the prediction with that tag moved. `moves` is broadcast to the same shape."""
        features, recipe = self.data.features, self.data.recipe
        moves = np.broadcast_to(moves, (len(tags), moves.shape[1], len(rows)))
        X, origins = np.tile(self.data.inputs.X[rows], (*moves.shape[:2], 1, 1)), np.array(features.origins(recipe))
        for at, tag in enumerate(tags):
            X[at][..., origins == tag] += moves[at][..., None]
        predicted = self.predictor.predict(features.inputs(X.reshape(moves.size, -1), recipe))
        return predicted[:, self.target].reshape(moves.shape)

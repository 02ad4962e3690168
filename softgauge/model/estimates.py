"""Estimates with their intervals, from a fixed predictor or from a replay."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from softgauge.dynamics.replay import Replay
from softgauge.features.dataset import Inputs
from softgauge.model.intervals import ErrorSpread
from softgauge.model.predictor import Predictor
from softgauge.model.worth import Worth

UNCERTAIN_WIDENING, BAD_WIDENING = 1.5, 3


class Estimates(NamedTuple):
    """By row and target.

    `widening` is what gaps or novelty did to an interval, and `scatter` its width against that of the usual errors.
    """

    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    widening: np.ndarray
    scatter: np.ndarray


def from_predictor(
    predictor: Predictor,
    inputs: Inputs,
    is_scorable: np.ndarray,
    spreads: list[ErrorSpread],
    worth: Worth | None,
    coverage: float,
) -> Estimates:
    predicted, widening = np.full(is_scorable.shape, np.nan), np.ones(is_scorable.shape)
    if len(rows := np.flatnonzero(is_scorable.any(axis=1))):
        predicted[rows] = predictor.predict(inputs[rows])
    predicted[~is_scorable] = np.nan
    low, high = predictor.interval(predicted, inputs, spreads)
    if worth and (gaps := np.isnan(inputs.X)).any():
        added, widths = ndtri((1 + coverage) / 2) * worth.of(inputs, gaps), high - low
        low, high = predicted - np.hypot(predicted - low, added), predicted + np.hypot(high - predicted, added)
        widening = (high - low + 1e-12) / (widths + 1e-12)
        low, high = predictor.limits.apply(low), predictor.limits.apply(high)
    return Estimates(predicted, low, high, widening, widening * inputs.scatter)


def from_replay(replay: Replay, inputs: Inputs, spreads: Sequence[ErrorSpread]) -> Estimates:
    learned = zip(spreads, inputs.learned(replay.predicted).T, strict=True)
    usual = np.column_stack([np.ptp(spread.interval(own), axis=0) for spread, own in learned])
    scatter = (replay.high - replay.low + 1e-12) / (usual + 1e-12)
    widening = np.nan_to_num(replay.unsureness, nan=1, posinf=UNCERTAIN_WIDENING)
    return Estimates(replay.predicted, replay.low, replay.high, widening, scatter)

"""The model to keep: the winner, tuned and fitted again on all rows."""

import numpy as np

from softgauge.data.checked import CheckedData
from softgauge.data.clock import minutes
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.insights import insight_into
from softgauge.evaluation.replaying import fit_replayer
from softgauge.evaluation.splits import cross_validated
from softgauge.evaluation.tuning import tune
from softgauge.features.dataset import Dataset
from softgauge.features.lags import SINCE_LAST
from softgauge.model.domain import Domain
from softgauge.model.habits import Habits
from softgauge.model.intervals import error_spreads
from softgauge.model.model import Memory, Model
from softgauge.model.predictor import Predictor
from softgauge.model.replayer import Replayer
from softgauge.model.seen import SeenRows
from softgauge.statistics.folds import thinned
from softgauge.statistics.rmse import rmse

_REFERENCE_ROWS = 128
_DOMAIN_ROWS = 15_000
_PLAUSIBLE_RANGES = 10


def refit(evaluation: Evaluation, checked: CheckedData) -> Model:
    """Its interval takes in the held-out errors too, since errors that also chose the model run small."""
    data, winner = evaluation.data, evaluation.choice.winner
    everything, features = np.arange(len(data)), data.features
    predictor: Predictor | Replayer
    if evaluation.replay:
        predictor, fold, tuned = fit_replayer(data, everything, winner), evaluation.folds[0], evaluation.winners[0]
    else:
        fold = cross_validated(data, everything, everything[:0])
        predictor = (tuned := tune(data, fold, winner)).predictor
    errors = [(evaluation.held_out, evaluation.predicted)]
    if len(evaluation.folds) == 1:  # else every row is among the held-out ones already
        errors.append((data[fold.validated], tuned.validated))
    held_out_rmse = rmse(evaluation.held_out.errors(evaluation.predicted))
    least, most = np.nanmin(data.y, axis=0), np.nanmax(data.y, axis=0)
    reach = _PLAUSIBLE_RANGES * (most - least)
    memory = Memory(
        winner=winner,
        headers={name: header for account in checked.accounts for name, header in account.headers.items()},
        seen=SeenRows.of(checked.samples.loc[data.labels.index], data.recipe),
        groups=[] if data.groups is None else sorted(set(data.groups)),
        rmse=np.where(np.isnan(held_out_rmse), rmse(data.y[fold.validated] - tuned.validated), held_out_rmse),
        sites=_sites(data),
        is_simulated=checked.is_simulated,
        habits=_habits(checked, data),
        reference=data.inputs.X[thinned(np.arange(len(data)), _REFERENCE_ROWS)],
        target_ends=np.array([least - reach, most + reach]),
        insights={name: insight_into(evaluation, predictor, at) for at, name in enumerate(data.recipe.targets)},
        last_time=_last_time(checked),
        offset=checked.clock.offset / np.timedelta64(1, "m") if checked.clock else None,
    )
    recipe = data.recipe.changed(coverage=evaluation.coverage)
    domain = _domain(checked, data, is_replayed=bool(evaluation.replay))
    return Model(recipe, features, predictor, error_spreads(errors, recipe.coverage), domain, memory)


def _domain(checked: CheckedData, data: Dataset, is_replayed: bool) -> Domain:
    """Rows between samples are no outliers: the last result's age does not count, and a replay knows the whole log."""
    features, recipe, X = data.features, data.recipe, data.inputs.X
    names = set(features.names) - features.categories.keys() - {SINCE_LAST}
    if is_replayed:
        log = checked.inputs.iloc[thinned(np.arange(len(checked.inputs)), _DOMAIN_ROWS)]
        names, X = set(recipe.number_inputs), features.encode(dict(log.items()), {}, recipe, len(log)).X
    return Domain.of(X, np.flatnonzero(features.usable.any(axis=0) & np.isin(features.names, list(names))))


def _habits(checked: CheckedData, data: Dataset) -> Habits:
    recipe, rows, features = data.recipe, checked.inputs, data.features
    used = [name for name in recipe.number_inputs if features.usable[:, features.names.index(name)].any()]
    times = minutes(rows[time]) if (time := recipe.named("time")) else None
    return Habits.of(rows[used], times, rows.get(recipe.timeline), is_ordered=times is not None)


def _last_time(checked: CheckedData) -> float | None:
    time = checked.recipe.named("time")
    return float(np.nanmax(minutes(checked.inputs[time]))) if time and checked.inputs[time].dtype.kind == "M" else None


def _sites(data: Dataset) -> np.ndarray:
    """Where each group lies, in the order of the groups' names."""
    if data.groups is None or not data.recipe.position:
        return np.empty((0, 2))
    return data.labels[data.recipe.position].groupby(data.groups).mean().to_numpy()

"""Finding what would pass for skill, or hide it, in data that has no fault by its recipe. Each finding is said."""

from dataclasses import replace

import numpy as np
import pandas as pd

from softgauge.data.checked import CheckedData
from softgauge.data.filled import filled_in, is_filled
from softgauge.schemas.errors import listed
from softgauge.schemas.method import Candidate
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.leaks import certain_leaks
from softgauge.statistics.outliers import is_continuous, is_stopped, is_wild, stop_levels
from softgauge.statistics.repeats import sample_numbers
from softgauge.statistics.sequences import follow_each_other

_STOP_ROWS = 40_000
_WILD = "far from every other value"


def screened(data: CheckedData, declared: Recipe) -> CheckedData:
    if declared.join and declared.join.by == "position" and data.input_rows is not None:
        return data  # its rows are no longer those of the measurements' file, and are split by site
    data = _without_wild_values(_without_stops(data))
    if bounds := int(data.sides.count().sum()):
        data = data.saying(f"{bounds:,} results are only known to lie beyond a limit, and are learned from as bounds.")
    data = _without_leaks(_without_filled_values(data), declared)
    return _with_latest_level(_in_its_order(data))


def _without_stops(data: CheckedData) -> CheckedData:
    names, targets = data.recipe.number_inputs, data.measurements[list(data.recipe.targets)].to_numpy()
    readings = data.samples[names].to_numpy()
    is_gone = (np.abs(targets) < stop_levels(targets)).any(axis=1)
    levels = stop_levels(data.inputs[:: 1 + len(data.inputs) // _STOP_ROWS][names].to_numpy())
    is_stop = is_stopped(readings, levels, is_gone)
    if (is_zero := (readings == 0).all(axis=1)).any() and sum(map(is_continuous, readings.T)) > 1:
        is_stop |= is_zero & ((targets == 0).any(axis=1) | (readings < 0).any())  # else it may be a blank run
    is_idle = is_stop if data.input_rows is None else is_stopped(data.inputs[names].to_numpy(np.float32), levels)
    if not (is_stop.any() or is_idle.any()):
        return data
    for name in data.recipe.targets:
        data = data.without_measurements(name, is_stop, "taken in a stop")
    data = replace(data, inputs=data.inputs.assign(**{name: data.inputs[name].mask(is_idle) for name in names}))
    count = max(is_stop.sum(), is_idle.sum())
    return data.saying(f"In {count:,} rows the plant stood still, so they are neither learned from nor scored.")


def _without_wild_values(data: CheckedData) -> CheckedData:
    """A declared range says what is possible, so a column that has one is left to it."""
    recipe, found = data.recipe, {}
    for name in [*recipe.targets, *recipe.number_inputs]:
        is_target = name in recipe.targets
        cells = (data.measurements if is_target else data.inputs)[name]
        if not np.isfinite(recipe.declared[name].range).all() and (wild := is_wild(cells.to_numpy())).any():
            data = (data.without_measurements if is_target else data.without_readings)(name, wild, _WILD)
            found[name] = f"{wild.sum():,} of '{name}', such as {cells[wild].iloc[0]:g}"
    more = f" and more in {len(found) - 4} columns" if len(found) > 4 else ""
    said = f"Values {_WILD} are set aside: {'; '.join(list(found.values())[:4])}{more}."
    return data.saying(said) if found else data


def _without_filled_values(data: CheckedData) -> CheckedData:
    """A group may share its result, as a borehole's traces do. That is no held value."""
    for name, target in data.recipe.targets.items():
        kind = target.filled or (
            None if data.recipe.split.kind == "group" else filled_in(data.samples, name, data.recipe)
        )
        if kind in ("held", "interpolated"):
            targets = data.recipe.targets | {name: target.model_copy(update={"filled": kind})}
            data = replace(data, recipe=data.recipe.changed(targets=targets))
            data = data.without_measurements(name, is_filled(data.measurements, name, data.recipe), kind)
            count = data.measurements[name].count()
            data = data.saying(f"'{name}' is {kind} between results, so only its {count:,} true results count.")
    return data


def _without_leaks(data: CheckedData, declared: Recipe) -> CheckedData:
    """Only among the columns that `other_columns` brought in. The user has vouched for those in the recipe."""
    recipe = data.recipe
    further = data.kept[[name for name in recipe.number_inputs if name not in declared.columns]]
    leaks = {leak: name for name in recipe.targets if further.size for leak in certain_leaks(further, data.kept[name])}
    if not leaks or len(leaks) == len(recipe.inputs):
        return data
    recipe = recipe.with_columns({name: column for name, column in recipe.columns.items() if name not in leaks})
    data = replace(data, recipe=recipe, inputs=data.inputs.drop(columns=list(leaks)))
    return data.saying(leak_sentence(leaks))


def leak_sentence(leaks: dict[str, str]) -> str:
    targets = listed(dict.fromkeys(leaks.values()))
    return f"Left out as a leak: {listed(leaks)}, which must have been worked out from {targets}."


def _in_its_order(data: CheckedData) -> CheckedData:
    """A random split would let each held-out row be looked up between its neighbours."""
    recipe, rows = data.recipe, data.kept
    if recipe.split.kind != "random" or not len(rows):
        return data
    if recipe.number_inputs:
        samples = sample_numbers(rows[recipe.number_inputs].to_numpy(), rows[list(recipe.targets)].to_numpy())
        rows = rows[~pd.Series(samples).duplicated().to_numpy()]
    if not any(follow_each_other(rows[name], rows[recipe.inputs]) for name in recipe.targets):
        return data
    data = replace(data, recipe=recipe.changed(split=recipe.split.model_copy(update={"kind": "time"})))
    return data.saying("The rows plainly follow each other, so they are split in their order and not by chance.")


def _with_latest_level(data: CheckedData) -> CheckedData:
    """In a plant that drifts, the mean is too easy to beat."""
    recipe = data.recipe
    if recipe.split.kind != "time" or any(c.model in ("latest", "previous") for c in recipe.candidates.values()):
        return data
    return replace(
        data, recipe=recipe.changed(candidates={**recipe.candidates, "latest-level": Candidate(model="latest")})
    )

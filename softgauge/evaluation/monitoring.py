"""How a model fares on rows that have come since its training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from softgauge.data.filled import is_filled
from softgauge.evaluation.promotion import MIN_FRESH_ROWS
from softgauge.model.habits import Fault
from softgauge.model.model import Model
from softgauge.schemas.errors import listed
from softgauge.statistics.rmse import rmse

_MOVED = 1.0  # standard deviations
_FAULTY_SHARE = 0.1
_FAULTY_ROWS = 3


@dataclass(frozen=True)
class Health:
    """Rows that the model learned from are left out of every figure."""

    rows: pd.DataFrame
    answers: pd.DataFrame
    outside: float  # the share of rows that are outside the domain or cannot be scored
    shifts: pd.Series  # of each input's mean, in standard deviations of the training rows
    errors: pd.DataFrame  # a row for each target that has measurements
    absent: list[str]  # targets without a column
    alarms: list[str]

    def sentences(self) -> list[str]:
        if self.rows.empty:
            return ["The model learned from all of these rows, so there is nothing new to judge it by."]
        moved = self.shifts.index[self.shifts.abs() > _MOVED]
        return [
            f"Of {len(self.rows):,} new rows, {self.outside:.1%} are outside the domain or cannot be scored.",
            f"Moved by more than a standard deviation: {listed(moved)}." if len(moved) else "No input has moved far.",
            *([f"The table has no column {listed(self.absent)}, so no error is known."] if self.absent else []),
            *(["No measurements have arrived yet."] if self.errors.empty and not self.absent else []),
            *(
                []
                if self.alarms
                else [f"No sensor has failed, and no limit is passed. A limit needs {MIN_FRESH_ROWS} rows."]
            ),
        ]


def assess(model: Model, rows: pd.DataFrame) -> Health:
    recipe, limits, domain = model.recipe, model.recipe.monitor, model.domain
    answers = model.predict_read(rows)
    is_new = model.is_new(rows)
    if history := model.features.history:  # the first rows are only there for those after them
        is_new &= ~answers["note"].str.contains(history.needs(recipe), regex=False).to_numpy()
    alarms = _sensor_alarms(model.sensor_faults(rows)[is_new])
    rows = rows.assign(**{n: rows[n].mask(is_filled(rows, n, recipe)) for n in recipe.targets if n in rows})
    rows, answers = rows[is_new], answers[is_new]
    names = [model.features.names[at] for at in domain.columns]
    means, usual = rows.select_dtypes("number").reindex(columns=names).mean(), domain.standardiser
    shifts = ((means - usual.mean) / usual.scale).dropna()
    outside = float(1 - answers["in_domain"].mean())
    if len(rows) >= MIN_FRESH_ROWS and outside > limits.max_outside:
        alarms.append(f"{outside:.0%} of the rows are outside the domain; the limit is {limits.max_outside:.0%}.")
    errors, of_errors = errors_and_alarms(model, rows, answers)
    errors = [row | {"unit": recipe.targets[row["target"]].unit} for row in errors]
    absent, shifts = [name for name in recipe.targets if name not in rows], shifts.sort_values(key=abs, ascending=False)
    return Health(rows, answers, outside, shifts, pd.DataFrame(errors), absent, alarms + of_errors)


def errors_and_alarms(model: Model, rows: pd.DataFrame, answers: pd.DataFrame) -> tuple[list[dict], list[str]]:
    """The figures of each target that has measurements, and a sentence for each limit that they pass."""
    limits, errors, alarms = model.recipe.monitor, [], []
    for (name, target), expected in zip(model.recipe.targets.items(), model.memory.rmse, strict=True):
        measured = rows.get(name, pd.Series(np.nan, rows.index))
        known = measured.between(*target.range) & answers[f"{name}_pred"].notna()
        if known.any():
            error = float(rmse((measured - answers[f"{name}_pred"])[known].to_numpy()))
            covered = float(measured.between(answers[f"{name}_lo"], answers[f"{name}_hi"])[known].mean())
            errors.append(
                {"target": name, "rows": known.sum(), "rmse": error, "rmse at training": expected, "coverage": covered}
            )
        if known.sum() >= MIN_FRESH_ROWS and error > limits.max_error_ratio * expected:
            unit = f" {target.unit}".rstrip()
            alarms.append(f"The RMSE of {name} is {error:.4g}{unit}, against {expected:.4g}{unit} at training.")
        if known.sum() >= MIN_FRESH_ROWS and covered < limits.min_coverage:
            alarms.append(f"The interval of {name} covers {covered:.0%}; the limit is {limits.min_coverage:.0%}.")
    return errors, alarms


def _sensor_alarms(faults: pd.DataFrame) -> list[str]:
    """One for each tag that is faulty in the latest rows, or in a tenth of all."""
    alarms = []
    for name, codes in faults.items():
        found = codes[codes > 0]
        is_lasting = len(found) >= _FAULTY_SHARE * len(codes) or codes.tail(_FAULTY_ROWS).all()
        if len(found) >= _FAULTY_ROWS and is_lasting:
            alarms.append(
                f"The sensor '{name}' is {Fault(found.mode()[0])} in {len(found):,} of {len(codes):,} new rows."
            )
    return alarms

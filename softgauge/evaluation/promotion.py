"""Whether a new model should replace the champion."""

from dataclasses import dataclass

import numpy as np

from softgauge.data.checked import CheckedData
from softgauge.evaluation.choice import is_clearly_worse
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.metrics import relative_rmse
from softgauge.model.model import Model
from softgauge.schemas.errors import InputError, listed
from softgauge.tables.units import canonical

MIN_FRESH_ROWS = 20
MIN_FRESH_GROUPS = 3


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str
    rows: int = 0
    relative_rmse: float = np.nan


def judge(new: Model, champion: Model | None, evaluation: Evaluation, data: CheckedData) -> Decision:
    """Compare the new model before its refit with the champion, on held-out rows that neither saw."""
    if champion is None:
        return Decision(True, "It is the first version.")
    if new.memory.is_simulated != champion.memory.is_simulated:
        simulated = "The champion" if champion.memory.is_simulated else "It"
        return Decision(champion.memory.is_simulated, f"{simulated} learned from simulated data, the other from real.")
    if breaks := what_breaks(new, champion):
        return Decision(False, f"It would break the champion's callers: {breaks}.")
    held_out, frame = evaluation.held_out, data.samples
    try:
        answer = champion.predict_read(data.history if champion.is_replayed else frame)[: len(frame)]
        answer = answer.set_axis(frame.index).loc[held_out.labels.index]
    except InputError as error:
        return Decision(False, f"The champion cannot be compared on this table. {error}")
    names = list(champion.recipe.targets)
    shared = [list(new.recipe.targets).index(name) for name in names]
    predicted = np.full(held_out.y.shape, np.nan)
    predicted[:, shared] = answer[[f"{name}_pred" for name in names]]
    ours, theirs = held_out.errors(evaluation.predicted), held_out.errors(predicted)
    is_scored = np.isfinite(theirs).any(axis=1)
    is_fresh = champion.is_new(frame.loc[held_out.labels.index]) & is_scored
    count, least, what = int(is_fresh.sum()), MIN_FRESH_ROWS, "rows"
    if new.recipe.split.kind == "group":
        count, least, what = len(set(np.asarray(held_out.groups)[is_fresh])), MIN_FRESH_GROUPS, "groups"
    if count >= least:
        ratio = relative_rmse(ours[is_fresh], theirs[is_fresh])
        reason = f"Its RMSE is {ratio:.3f} of the champion's on {count} held-out {what} that neither saw."
        return Decision(ratio <= 1 + 1e-9, reason, int(is_fresh.sum()), ratio)
    # Having seen the rows can only help the champion. If it loses on them all the same, the table has been mended.
    if is_scored.any() and is_clearly_worse(theirs, ours, held_out.clusters):
        ratio = relative_rmse(ours, theirs)
        reason = f"Its RMSE is {ratio:.3g} of the champion's, even on held-out rows that the champion learned from."
        return Decision(True, reason, int(is_scored.sum()), ratio)
    reason = f"Only {count} held-out {what} are new to the champion, and a comparison needs {least}."
    return Decision(False, reason, int(is_fresh.sum()))


def what_breaks(new: Model, old: Model) -> str:
    """What a program that calls the old model would trip over in the new one."""
    before, after = old.recipe.declared, new.recipe.declared
    common = [name for name in before if name in after and before[name].unit and after[name].unit]
    changes = {
        "it also needs": [name for name in new.intake.needed if name not in old.intake.read],
        "it no longer gives": [name for name in old.outputs if name not in new.outputs],
        "it has another unit for": [n for n in common if canonical(before[n].unit) != canonical(after[n].unit)],
    }
    return "; ".join(f"{change} {listed(names)}" for change, names in changes.items() if names)

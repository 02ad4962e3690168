"""How a live job's estimates have fared against the laboratory, day by day."""

from datetime import date, datetime, time, timedelta

import pandas as pd

from softgauge.evaluation.monitoring import errors_and_alarms
from softgauge.evaluation.promotion import MIN_FRESH_ROWS
from softgauge.live.results import sheet_of
from softgauge.live.setting import MINUTE, Setting
from softgauge.live.store import Store
from softgauge.tracking.runs import key, lasting_run

_DAY = timedelta(days=1)


def report_days(job: str, store: Store, setting: Setting) -> None:
    """Log each day whose results should all be back. The latest is also held against the recipe's limits."""
    if not (first := store.estimates(store.fact("start"), most=1)):
        return
    start, recipe = setting.wall(min(first)).date(), setting.model.recipe
    day = max(start, date.fromisoformat(store.fact("next day", start.isoformat())))
    end = setting.wall(store.last - round(setting.model.patience * MINUTE)).date()
    if day >= end:
        return
    run = lasting_run(f"{recipe.name} in use", job, {"job": "live"})
    while day < end:
        after, until = (_midnight(own, setting) - 1 for own in (day, day + _DAY))
        errors, _ = errors_and_alarms(setting.model, *_compared(store, setting, after, until, 0))
        metrics = {key(name, row["target"]): row[name] for row in errors for name in ("rmse", "coverage")}
        metrics |= {key("results", row["target"]): row["rows"] for row in errors}
        if statuses := [cells["status"] for cells in store.estimates(after, until).values()]:
            metrics |= {"rows": len(statuses), "good": statuses.count("good") / len(statuses)}
        run.log(metrics=metrics, day=day)
        store.note({"next day": (day := day + _DAY).isoformat()})
    earlier = 2 * MIN_FRESH_ROWS * len(recipe.targets)
    for alarm in errors_and_alarms(setting.model, *_compared(store, setting, after, until, earlier))[1]:
        store.raise_alarm(alarm)


def _midnight(day: date, setting: Setting) -> int:
    return round(datetime.combine(day, time(), setting.tz).timestamp() * 1e6)


def _compared(
    store: Store, setting: Setting, after: int, until: int, earlier: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Results, and the estimates that stood when they were sampled. No estimate has seen its own result."""
    recipe = setting.model.recipe
    sheet = sheet_of({own: at for own, at in store.results(after, earlier).items() if own.sampled <= until}, recipe)
    within = max(2 * setting.interval, (recipe.join.within_minutes if recipe.join else 0) * MINUTE)
    stood = [(sampled, store.latest(sampled)) for sampled in sheet.sampled.astype("int64").tolist()]
    answers = [own[2] if own and sampled - own[0] <= within else {} for sampled, own in stood]
    figures = [f"{name}_{part}" for name in recipe.targets for part in ("pred", "lo", "hi")]
    return pd.DataFrame(sheet.values, columns=list(recipe.targets)), pd.DataFrame(answers, columns=figures, dtype=float)

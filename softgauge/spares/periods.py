"""The periods that demand is counted in, and how planners spell them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe

_FEWEST_FOR_A_STEP = 5
_YEAR = r"(?:FY ?)?(?P<year>(?:19|20)\d\d)年?"
_PARTS_OF_A_YEAR = (
    r"Q(?:tr|uarter)? ?(?P<quarter>[1-4])",
    r"第?(?P<quarter>[1-4]) ?(?:Q|季度?)",
    r"(?:[KC]?W|Wk|Week)[ .]?(?P<week>\d\d?)",
    r"第?(?P<week>\d\d?)周",
    r"(?:[MP]|Period|Month) ?0?(?P<month>\d\d?)",
    r"0(?P<month>\d\d)",
)
_SPELLINGS = [
    re.compile(spelling, re.IGNORECASE)
    for spelling in (
        *(rf"{a}[-/., ]*{b}" for part in _PARTS_OF_A_YEAR for a, b in ((_YEAR, part), (part, _YEAR))),
        r"Q(?P<quarter>[1-4])[-/ ']+(?P<year>\d\d)",
        rf"{_YEAR}[., ](?P<month>\d\d?)月?",
        rf"(?P<month>\d\d?)[., ]{_YEAR}",
        rf"{_YEAR}[-/ ](?P<name>[^\W\d]{{3,9}})\.?",
        _YEAR,
    )
]


@dataclass(frozen=True)
class Period:
    """It is `length` of NumPy's `unit` long, and the periods are numbered from `lead` units before 1970."""

    name: str
    months: float
    unit: str = "M"
    length: int = 1
    lead: int = 0

    @staticmethod
    def of(recipe: Recipe) -> "Period":
        """It stands as the unit of the time column. Plain numbers count periods of their own."""
        time = recipe.columns[recipe.named("time") or ""]
        return PERIODS.get(time.unit.removesuffix("s"), MONTH) if time.type == "date" else MONTH

    def numbers(self, times: Any) -> np.ndarray:
        times = np.asarray(times)
        if times.dtype.kind != "M":
            return times.astype(int)
        return (times.astype(f"M8[{self.unit}]").astype(int) + self.lead) // self.length

    def starts(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers * self.length - self.lead).astype(f"M8[{self.unit}]").astype("M8[us]")

    def covering(self, months: np.ndarray) -> np.ndarray:
        """How many periods it takes to cover so many months: at least one."""
        return np.ceil(months / self.months - 1e-9).clip(1).astype(int)


WEEK, MONTH = Period("week", 12 / 52, "D", 7, lead=3), Period("month", 1)
_LONG = [Period("year", 12, length=12), Period("half-year", 6, length=6), Period("quarter", 3, length=3)]
PERIODS = {period.name: period for period in (WEEK, MONTH, *_LONG)}


def period_shown(times: Any) -> Period | None:
    """The step that nearly all dates keep to. The dates of single issues keep to none."""
    days = np.asarray(times).astype("M8[D]")
    months = MONTH.numbers(days)

    def keep_to(numbers: np.ndarray, step: int) -> bool:
        distinct = np.unique(numbers)
        is_regular = np.bincount(numbers % step).max() >= 0.98 * len(numbers)
        return len(distinct) >= _FEWEST_FOR_A_STEP and is_regular and np.median(np.diff(distinct)) == step

    if len(np.unique(days)) <= 1.1 * len(np.unique(months)):
        return next((period for period in (*_LONG, MONTH) if keep_to(months, period.length)), None)
    return WEEK if keep_to(days.astype(int), WEEK.length) else None


def as_dates(labels: Iterable[str]) -> dict[str, str]:
    """A plain date for each label that spells a period, as 001.2022, 2021.10, Q1 2022 and 2022-W47 do."""
    dates = {}
    for label, text in _with_lost_zeros(list(labels)).items():
        if found := next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None):
            dates[label] = _first_day(label, **found.groupdict())
    return dates


def _first_day(label: str, year: str, quarter: str = "", week: str = "", month: str = "1", name: str = "") -> str:
    year = year if len(year) == 4 else f"20{year}"
    if name:
        return f"1 {name} {year}"
    try:
        if week:
            return str(date.fromisocalendar(int(year), int(week), 1))
        return str(date(int(year), 3 * int(quarter) - 2 if quarter else int(month), 1))
    except ValueError:
        raise InputError(
            f"'{label}' is no month or ISO week of the calendar. Give dates, or number the periods 1, 2, 3 throughout."
        ) from None


def _with_lost_zeros(labels: list[str]) -> dict[str, str]:
    """A spreadsheet takes 2021.10 and 10.2020 for numbers, and drops their last zero."""
    texts = pd.Series(labels, labels, dtype="str").str.strip().str.removesuffix(".0")
    texts = texts.str.replace(r"^(\d{1,3}[.,]20\d)$", r"\g<1>0", regex=True)
    dotted = texts.str.extract(r"^(?:19|20)\d\d[.,](\d\d?)$")[0].dropna()
    if dotted.str.startswith("0").any() or set(dotted) == {"1", "11", "12"}:
        texts[dotted.index[dotted == "1"]] += "0"
    elif set(dotted) == {"1", "2", "3", "4"} and len(dotted) > 4:
        texts[dotted.index] = texts[dotted.index].str.replace("[.,]", "Q", regex=True)
    elif {"1", "11"} <= set(dotted) and "10" not in set(dotted):
        raise InputError(
            f"'{dotted.index[dotted == '1'][0]}' may be January or October. Save the months as text or as dates."
        )
    return texts.to_dict()

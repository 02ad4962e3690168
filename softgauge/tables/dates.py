"""Dates as people spell them. Day and month are never guessed."""

import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from softgauge.schemas.columns import DateOrder, zone_named
from softgauge.schemas.errors import InputError
from softgauge.tables.numbers import means_no_value
from softgauge.tables.zones import Clock, on_one_clock, split_offsets

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?|mrz|mär|mai|okt|dez)\.?"
)
_YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"
_LOOKS_LIKE_A_DATE = re.compile(
    r"(?:1[89]|2[01])\d\d\s*(?:[-/年]\s*(?:0?[1-9]|1[0-2])(?!\d)|\.\d{1,2}\.\d).*"
    r"|\d{1,2}(?:-\d{1,2}-|/\d{1,2}/|\.\d{1,2}\.)(?:\d{4}|\d{2})\b.*|\d{1,2}/(?:19|20)\d\d"
    rf"|(?:[a-z]+,? )?(?:\d{{1,4}}(?:st|nd|rd|th|\.)?[-/ ]?)?{_MONTH}[-/ ']?\d{{1,4}}\b.*",
    re.IGNORECASE,
)
_SPAN = r"( \d{1,2}:\d\d) ?[-~–] ?(\d{1,2}:\d\d)$"
_MIDNIGHT = r"[ T]24:00"
_TOWARDS_ISO = {
    r"\(?(?:星期|周)[一二三四五六日天]\)?": "",
    r"(\d)_(\d{1,2})[:_.-]?(\d\d)[:_.-]?(\d\d)": r"\1 \2:\3:\4",
    r"(\d)_(\d{1,2})[:_.-]?(\d\d)$": r"\1 \2:\3",
    r"\s*[年月]\s*(\d)": r"-\1",
    r"\s*[月日号秒]\s*": " ",
    r"时$": ":00",
    r"[时分]": ":",
    r":$": "",
    r"(上午|下午)\s*([\d:]+)": r"\2 \1",
    "上午": "AM",
    "下午": "PM",
    r"(\d) (\d{1,2})\.(\d\d)\.(\d\d)": r"\1 \2:\3:\4",
    r"(:\d\d:\d\d)[:,](\d+)": r"\1.\2",
    r"(?i)mrz|mär": "Mar",
    r"(?i)mai": "May",
    r"(?i)okt": "Oct",
    r"(?i)dez": "Dec",
    r"^(\d{4})[/.](\d{1,2})[/.](\d{1,2})": r"\1-\2-\3",
    r"^(\d{4})[-/.]?(\d{2})\s*$": r"\1-\2-01",
    r"^(\d{4})[-/.](\d)\s*$": r"\1-\2-01",
    r"^(\d{1,2})[-/.](\d{4})$": r"\2-\1-01",
    rf"(?i)^({_MONTH})[-/ ']?(\d{{2}}|\d{{4}})$": r"1 \1 \2",
}
_AS_ISO = {"day-first": r"\3-\2-\1", "month-first": r"\3-\1-\2", "year-first": r"\1-\2-\3"}
_EXCEL_DAYS = (25_569, 73_051)  # 1970 to 2100
_EPOCH_SECONDS = (6.3e8, 4.1e9)  # 1990 to 2100
_COMPACT = (
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    r"(?:[ T_-]?(?:[01]\d|2[0-3]):?[0-5]\d(?::?[0-5]\d)?(?:Z|[+-]\d\d:?\d\d)?)?(?:\.0)?"
)
# A running time or a time of flight is no clock, so the header must say nothing else.
_NAMED_AS_TIME = re.compile(
    r"(?i)stamp|epoch|unix|utc|\bdate|_date|datum|fecha|日期|时间戳|^\W*(?:(?:sample|log|local|event|lab)[ _]?)?"
    r"(?:time|ts|t|zeit|时间|sampled(?:[ _]at)?)(?:[ _(\[]+m?s\W*)?$"
)
_TAGS_TIME = re.compile(
    r"(?i)^(?!.*(?:run|operat|total|elaps|cumul|hours|life|betrieb|lauf|累计|运行)).*(?:\btime|_time|zeit|时间)"
)


class Times(NamedTuple):
    """NaT stands where a cell spells no time. `order` is that of day and month, where it mattered."""

    values: np.ndarray
    order: DateOrder | None
    clock: Clock | None


def looks_like_date(text: str) -> bool:
    return bool(_LOOKS_LIKE_A_DATE.fullmatch(text.strip()))


def counts_steps(cells: pd.Series) -> bool:
    """Whether a time column holds plain numbers, such as 1, 2, 3, that spell no dates."""
    sample = cells.dropna().head(50).astype("str")
    is_plain = pd.to_numeric(sample.str.replace(",", "."), errors="coerce").notna().all()
    return bool(len(sample) and is_plain and np.isnat(parse_dates(sample)[0]).any())


def parse_dates(cells: Any, order: DateOrder | None = None) -> tuple[np.ndarray, DateOrder | None]:
    """The cells as times (NaT where they spell none), and the order of day and month where it mattered."""
    return read_times(cells, order)[:2]


def read_times(cells: Any, order: DateOrder | None = None, timezone: str | None = None) -> Times:
    """The cells on one clock that never jumps. `timezone` is the plant's, and that of cells without an offset."""
    zone = zone_named(timezone) if timezone else None
    codes, distinct = pd.factorize(pd.Series(cells).astype("str"), use_na_sentinel=False)
    text = _without_spans(pd.Series(distinct, dtype="str").str.strip().str.removesuffix(".0"))
    text, offsets = split_offsets(text, zone)
    wall, order = _wall_times(text, order)
    if (is_number := text.str.fullmatch(r"\d{9}[\d.,]*")).any():  # an epoch counts in UTC
        epochs = _epoch_micros(_numbers(text.where(is_number))).round().to_numpy()
        offsets[wall.astype(np.int64) == epochs] = 0
    values, clock = on_one_clock(wall[codes], offsets[codes], zone)
    return Times(values, order, clock)


def _without_spans(text: pd.Series) -> pd.Series:
    """08:00-09:00 is a shift or an hour's mean. An end that many starts share is an offset from UTC."""
    shortened = text.str.replace(_SPAN, r"\1", regex=True)
    starts, ends = (text[text != shortened].dropna().head(500).str.extract(_SPAN)[at] for at in (0, 1))
    return text if ends.nunique() <= 2 < starts.nunique() else shortened


def _wall_times(text: pd.Series, order: DateOrder | None) -> tuple[np.ndarray, DateOrder | None]:
    with suppress(pa.ArrowInvalid):  # the quick way, for plain ISO throughout
        return pa.array(text).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False), order
    ends_day = text.str.count(_MIDNIGHT).fillna(0)
    text = text.str.replace(_MIDNIGHT, " 00:00", regex=True)
    times = _parse(text.where(text.str.match(r"\d{4}-\d\d-\d\d")), "ISO8601")
    if len(rest := text[times.isna()].dropna()):
        times[rest.index], order = _parse_spelled(rest.str.normalize("NFKC"), order)
    return (times + pd.to_timedelta(ends_day, "D")).dt.as_unit("us").to_numpy(), order


def _parse_spelled(text: pd.Series, order: DateOrder | None) -> tuple[pd.Series, DateOrder | None]:
    from_numbers = _from_numbers(text)
    if (lacks_year := text.str.fullmatch(rf"{_MONTH}[- ]\d", case=False)).any():
        raise InputError(f"Dates such as '{text[lacks_year].iloc[0]}' have no year. Save them with one.")
    for pattern, replacement in _TOWARDS_ISO.items():
        text = text.str.replace(pattern, replacement, regex=True)
    is_year_last = text.str.match(_YEAR_LAST)
    if is_year_last.any():
        order = order or _find_order(text[is_year_last])
        text = text.str.replace(_YEAR_LAST, _AS_ISO[order], regex=True)
        text = text.str.replace(r"^([0-6]\d)-(\d+-)", r"20\1-\2", regex=True)
        text = text.str.replace(r"^([7-9]\d)-(\d+-)", r"19\1-\2", regex=True)
    is_date = text.map(looks_like_date) | text.str.fullmatch(
        r"(?:19|20)\d{6}(?:[ T]?\d{4,6})?|(?:19|20)\d{6}[ T]\d\d:[\d:.]+"
    )
    is_date &= ~text.str.contains(r":\d\d\S*\s*[+]\d")  # an offset in a form that was not understood
    is_date &= ~text.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)-")  # pandas would swap day and month to fit
    text = text.str.strip().where(is_date)
    times = _parse(text, "ISO8601").fillna(from_numbers)
    return times.fillna(_parse(text.where(times.isna()), "mixed")), order


def _find_order(text: pd.Series) -> DateOrder:
    parts = text.str.extract(_YEAR_LAST).astype(int)
    first, *others = parts.nunique()  # a year changes more rarely than a month or a day
    if first < max(others) and parts[1].max() <= 12 and parts[2].between(1, 31).all():
        raise InputError(
            f"The year may come first or last in dates such as '{text.iloc[0]}'. Give --date-order year-first, "
            "day-first or month-first, or set `date_order` under [file] in the recipe."
        )
    day_leads, month_leads = (parts[0] > 12).any(), (parts[1] > 12).any()
    if day_leads == month_leads and (parts[0] != parts[1]).any():
        raise InputError(
            f"Day and month cannot be told apart in dates such as '{text[parts[0] != parts[1]].iloc[0]}'. "
            "Give --date-order day-first or month-first, or set `date_order` under [file] in the recipe."
        )
    return "month-first" if month_leads else "day-first"


def _parse(text: pd.Series, form: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    return times.dt.tz_localize(None).dt.as_unit("us")


def spells_times(cells: pd.Series) -> bool:
    """Whether a column holds times. Plain numbers do only with a time's header, or if they tick like a clock."""
    filled = cells.dropna()
    sample = filled.iloc[np.unique(np.linspace(0, len(filled) - 1, min(len(filled), 500), dtype=int))].astype("str")
    sample = sample[~sample.map(means_no_value).astype(bool)].str.strip().str.normalize("NFKC")
    if sample.empty:
        return False
    if sample.map(looks_like_date).mean() >= 0.9 or sample.str.fullmatch(_COMPACT).all():
        return True
    times = _from_numbers(sample).dropna()
    if len(times) < 0.9 * len(sample):
        return False
    header = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(cells.name))
    is_in_order = times.is_monotonic_increasing or times.is_monotonic_decreasing
    if _NAMED_AS_TIME.search(header) or (is_in_order and _TAGS_TIME.search(header)):
        return True
    return _ticks(filled.head(500).astype("str"))


def _ticks(text: pd.Series) -> bool:
    """In order, and mostly by one step that divides a day. A step of 1 may as well be a serial number's."""
    numbers, times = _numbers(text), _from_numbers(text).dropna().drop_duplicates()
    steps = times.diff().dropna().dt.total_seconds().round().abs()
    if len(steps) < 5 or not (times.is_monotonic_increasing or times.is_monotonic_decreasing):
        return False
    if numbers.drop_duplicates().diff().abs().median() == 1 or not (step := steps.median()):
        return False
    return bool(86_400 % step == 0 and (steps == step).mean() >= 0.8)


def _numbers(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)


def _from_numbers(text: pd.Series) -> pd.Series:
    """Excel's day numbers, and the seconds, milli-, micro- or nanoseconds since 1970."""
    numbers = _numbers(text)
    micros = ((numbers.where(numbers.between(*_EXCEL_DAYS)) - _EXCEL_DAYS[0]) * 86_400).round() * 1e6
    return pd.to_datetime(micros.fillna(_epoch_micros(numbers)).round(), unit="us").dt.as_unit("us")


def _epoch_micros(numbers: pd.Series) -> pd.Series:
    per_second = 1000 ** (np.log10(numbers.where(numbers >= _EPOCH_SECONDS[0]) / _EPOCH_SECONDS[0]) // 3).clip(upper=3)
    return (numbers * (1e6 / per_second)).where((numbers / per_second).between(*_EPOCH_SECONDS))

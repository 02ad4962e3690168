"""A column of dates and a column of times of day, as one moment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from softgauge.schemas.columns import Column
from softgauge.tables.dates import looks_like_date, parse_dates, spells_times
from softgauge.tables.matching import column_named, has_roles

TIME_WORD = r"(?i)time|stamp|date|zeit|datum|heure|hora|时间|时刻|日期"
CLOCK = r"(?:[01]?\d|2[0-4]):[0-5]\d(?::[0-5]\d(?:[.,:]\d+)?)?(?: ?[AaPp][Mm])?"
_TIME_OF_DAY = rf"(?:[上下]午 ?)?{CLOCK}(?: ?[-~–] ?{CLOCK}|Z| ?[+-]\d\d:?\d\d| [A-Z]{{3,4}})?"
_DURATION = r"(?i)duration|dauer|elapsed|length|时长|(?:run|running|cycle|down|up|delay|residence|hold)[ _-]?time"
_DAY_NUMBER = r"(?:\d{5}|\d{8})(?:\.0+)?"  # Excel's, or 20240313
_DAY_SHARE = r"0(?:[.,]\d+)?"  # Excel's time of day
_BARE_TIME = r"(?i)time|hour|(?:uhr)?zeit|stunde|heure|hora|时间"  # only under these is a number a time of day
_MIDNIGHT = r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? AM)$"
_DAY_ZERO = r"^(?:1899-12-3[01]|1900-01-0[01])[ T]"  # where spreadsheets and databases put a time without a date


@dataclass(frozen=True)
class Moment:
    day: str
    clock: str
    carriers: list[str]  # those of the two that give the moment
    dropped: list[str]

    def joined(self, chunk: pd.DataFrame) -> pd.DataFrame:
        moments = _days(chunk[self.day]) + " " + _clocks(chunk[self.clock])
        return chunk.assign(**dict.fromkeys(self.carriers, moments)).drop(columns=self.dropped)


def find_moments(sample: pd.DataFrame, columns: Mapping[str, Column]) -> list[Moment]:
    """Each time of day goes with the date beside it, or with the only date if its header calls it a time."""
    headers = list(sample)
    texts = set(sample.select_dtypes(exclude="number"))
    clocks = [h for h in headers if (h in texts or re.fullmatch(_BARE_TIME, h)) and _holds_clocks(sample[h])]
    days = [h for h in headers if h not in clocks and _holds_days(sample[h])] if clocks else []
    moments = []
    for clock in clocks:
        at = headers.index(clock)
        near = [h for h in headers[max(at - 1, 0) : at + 2] if h in days]
        if near := near or days * (len(days) == 1 and bool(re.search(TIME_WORD, clock))):
            days.remove(near[0])
            moments.append(_named(near[0], clock, columns))
    return moments


def _named(day: str, clock: str, columns: Mapping[str, Column]) -> Moment:
    """The moment stands under the name that is asked for. A half that is asked for as something else stays as it is."""
    asked = {header: column for header in (day, clock) if (column := column_named(header, columns))}
    carriers = [header for header, column in asked.items() if column.type == "date" or not has_roles(columns)]
    carriers = carriers or [header for header in (day, clock) if header not in asked][:1]
    return Moment(day, clock, carriers, [h for h in (day, clock) if h not in (*asked, *carriers)])


def _holds_clocks(cells: pd.Series) -> bool:
    is_clock = _clocks(cells.head(200)).str.fullmatch(_TIME_OF_DAY)
    return bool(is_clock.mean() > 0.5) and not re.search(_DURATION, str(cells.name))


def _holds_days(cells: pd.Series) -> bool:
    days = _days(cells.dropna().head(50)).fillna("")
    return spells_times(cells) and sum(looks_like_date(day) and ":" not in day for day in days) >= 0.9 * len(days)


def _days(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").str.strip().str.replace(_MIDNIGHT, "", regex=True)
    if (is_number := text.str.fullmatch(_DAY_NUMBER)).any():
        text[is_number] = pd.DatetimeIndex(parse_dates(text[is_number])[0]).strftime("%Y-%m-%d")
    return text


def _clocks(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").str.strip().str.replace(_DAY_ZERO, "", regex=True)
    text = text.where(text != "")
    if re.fullmatch(r"(?i)hour|stunde", str(cells.name)):
        return text.str.replace(r"^(\d\d?)(?:\.0)?$", r"\1:00", regex=True)
    if not re.fullmatch(_BARE_TIME, str(cells.name)):
        return text
    if text.dropna().str.fullmatch(_DAY_SHARE).all():
        seconds = (text.str.replace(",", ".").astype(float) * 86_400).round().clip(upper=86_399)
        return pd.to_datetime(seconds, unit="s").dt.strftime("%H:%M:%S").astype("str")
    if text.dropna().str.fullmatch(r"[0-2]\d[0-5]\d").all():
        return text.str[:2] + ":" + text.str[2:]
    return text.str.replace(r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3", regex=True)

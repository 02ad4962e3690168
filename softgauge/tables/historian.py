"""Recognising the exports in which a row is not a moment: long ones, and those with a time column for each tag."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError, listed
from softgauge.tables.dates import spells_times
from softgauge.tables.matching import column_named, recogniser
from softgauge.tables.moments import TIME_WORD
from softgauge.tables.numbers import holds_numbers, number_text, tidy
from softgauge.tables.readings import BAD, Readings
from softgauge.tables.units import split_unit

_TAG = r"(?i)tag|^var|point|signal|channel|sensor|param|analyte|metric|^name$|messstelle|位号|测点|变量"
_VALUE = r"(?i:value ?y?|(?<![a-z])val\b|(?:mess)?wert|valeur|valor|reading|result|数?值)"
_QUALITY = r"(?i)quali|valid|status|integrity|good|questionable|质量|状态"
_UNIT = r"(?i)(?:eng\w*[ _]?)?(?:units?|uom|einheit|单位)"
_FILLER = rf"(?:(?:date ?)?time(?: ?stamp|string)?|t_stamp|date|zeit(?:stempel)?|时间|{_VALUE})"
_GOOD = r"(?i)(?:good|ok|gut)(?![a-z]).*|19[2-9]|2[01]\d"  # the numbers are OPC's
_NOT_GOOD = r"(?i)bad|fail|invalid|uncertain|questionable|error|reject|cancel"
_RUNTIME_EVENT = r"\$RT_\w+\$"  # WinCC logs its own stops among the tags


@dataclass(frozen=True)
class Long:
    """A row for each reading."""

    time: str
    tag: str
    values: list[str]  # Ignition has a column for each type of number
    qualities: list[str]
    unit: str | None

    def readings(self, cells: pd.DataFrame, columns: Mapping[str, Column], units: Mapping[str, str]) -> Readings:
        codes, spelled = pd.factorize(cells[self.tag].astype("str"))
        names = pd.Series([" ".join(name.split()) or None for name in spelled] + [None], dtype="str")
        merged, distinct = pd.factorize(names.mask(names.str.fullmatch(_RUNTIME_EVENT)))
        tags = pd.Categorical.from_codes(merged[codes], distinct)
        if not len(distinct):
            raise InputError(f"The column '{self.tag}' names no tag, so there is no reading.")
        if tags.isna().any():
            cells, tags = cells[tags.notna()], tags.dropna()
        values = reduce(lambda first, other: _text(first).fillna(_text(other)), (cells[h] for h in self.values))
        values = _with_gaps(values, [cells[header] for header in self.qualities])
        own = cells[self.unit].groupby(tags).first().dropna().astype("str").to_dict() if self.unit else {}
        return Readings(_time_header([self.time], self.time, columns), cells[self.time], tags, values, own)


@dataclass(frozen=True)
class Paired:
    """Columns of values, each with the time column to its left and any quality to its right."""

    clocks: dict[str, str]
    qualities: dict[str, list[str]]

    def readings(self, cells: pd.DataFrame, columns: Mapping[str, Column], units: Mapping[str, str]) -> Readings:
        times, values, names = [], [], []
        for header, clock in self.clocks.items():
            own = cells[cells[clock].notna() | cells[header].notna()]
            times.append(_text(own[clock]))
            values.append(_text(_with_gaps(own[header], [own[quality] for quality in self.qualities[header]])))
            names.append(header if column_named(header, columns) else _tag_name(header, clock))
        names = names if len(set(names)) == len(names) else list(self.clocks)
        tags = pd.Categorical.from_codes(np.repeat(range(len(names)), list(map(len, times))), names)
        moments = pd.concat(times, ignore_index=True)
        time = _time_header(list(self.clocks.values()), "Time", columns)
        own_units = {name: units.get(header, "") for name, header in zip(names, self.clocks, strict=True)}
        return Readings(time, moments.set_axis(moments.index + 1), tags, pd.concat(values), own_units)


def find_export(sample: pd.DataFrame, columns: Mapping[str, Column]) -> Long | Paired | None:
    """None for a plain table, as nearly all are."""
    return _paired(sample) or _long(sample, columns)


def only_time(sample: pd.DataFrame, taken: Collection[str], origin: str, cure: str) -> str:
    """The header of the one column of times that is not taken."""
    if len(times := [header for header in sample if header not in taken and spells_times(sample[header])]) != 1:
        found = f"times in {listed(times)}" if times else "no column that looks like times"
        raise InputError(f"{origin} has {found}. {cure}")
    return times[0]


def _paired(sample: pd.DataFrame) -> Paired | None:
    """'Sampled' and 'Reported' are two times of one row. A tag's own clock bears the tag's name, or none."""
    headers = list(sample)
    if len(headers) < 4 or not spells_times(sample[headers[0]].head(50)):
        return None
    clocks: dict[str, str] = {}
    qualities: dict[str, list[str]] = {}
    clock, own = "", list[str]()
    for header, following in pairwise([*headers, "?"]):
        stem = _stem(header)
        may_be_clock = not (stem and _stem(following)) or re.search(TIME_WORD, header)
        if not clock or (may_be_clock and spells_times(sample[header].head(50))):
            clock = header
        elif clock in clocks.values() and re.search(_QUALITY, header) and not _has_fractions(sample[header]):
            own.append(header)
        else:
            clocks[header], qualities[header] = clock, (own := [])
    times = set(clocks.values())
    is_whole = len(times) + len(clocks) + sum(map(len, qualities.values())) == len(headers)
    is_mixed = len({bool(_stem(time)) or re.sub(r"[\W\d_]", "", time) for time in times}) > 1
    stems = [(split_unit(_stem(header))[0], _stem(time)) for header, time in clocks.items()]
    is_named = all(tag == time or not (tag and time) for tag, time in stems)
    is_named |= len(times) == len(clocks) and any(tag == time for tag, time in stems)
    return Paired(clocks, qualities) if len(times) > 1 and is_whole and is_named and not is_mixed else None


def _long(sample: pd.DataFrame, columns: Mapping[str, Column]) -> Long | None:
    """Not where a column is asked for that is already there, unless that is the time."""
    if not 3 <= sample.shape[1] <= 16 or sample.select_dtypes(exclude="number").columns.empty:
        return None
    if any(column_named(header, columns) and not spells_times(sample[header].head(50)) for header in sample):
        return None
    times = [header for header in sample if spells_times(sample[header].head(50))]
    others = [header for header in sample if header not in times]
    if not times:
        return None
    qualities = [header for header in others if re.search(_QUALITY, header)]
    others = [header for header in others if header not in qualities and not re.search(TIME_WORD, header)]
    numbers = [header for header in others if holds_numbers(_text(sample[header].dropna().head(200)))]
    texts = [header for header in others if header not in numbers and sample[header].notna().any()]
    named = [header for header in others if re.search(_VALUE, header)]
    values = [header for header in numbers if header in named] or named or numbers
    values = [header for header in values if re.fullmatch(_VALUE, header)] or values
    if not values or sample[values].count(axis=1).max() > 1:
        return None
    is_wanted, time = recogniser(columns), next((h for h in times if column_named(h, columns)), times[0])
    texts = [header for header in texts if header not in values]
    tags = [header for header in texts if any(map(is_wanted, _text(sample[header].dropna().drop_duplicates())))]
    if not (is_asked_for := bool(tags)):
        tags = [header for header in texts if re.search(_TAG, header)]
        tags += [header for header in numbers if named and re.fullmatch(r"(?i)tag[ _]?(?:id|index)", header)]
        if not tags and named and _is_logged_together(sample[times[0]]):
            tags = texts
        if not tags or not _only_describes(
            sample, tags[0], [h for h in numbers if h not in (*values, *named, tags[0])]
        ):
            return None
    if line := _further_key(sample, [time, tags[0]], texts):
        if not is_asked_for:
            return None
        raise InputError(
            f"Readings with the same '{tags[0]}' and '{time}' differ in '{line}', so they make no single column. "
            f"Save a file for each '{line}', or export a column for each tag."
        )
    unit = next((header for header in others if re.fullmatch(_UNIT, header)), None)
    return Long(time, tags[0], values, qualities, unit)


def _further_key(sample: pd.DataFrame, keys: list[str], texts: list[str]) -> str | None:
    """A column, such as a production line, without which many readings cannot be told apart."""
    if (repeats := sample.duplicated(keys).mean()) < 0.1:
        return None
    return next((header for header in texts if sample.duplicated([*keys, header]).mean() < repeats / 2), None)


def _is_logged_together(times: pd.Series) -> bool:
    """A ledger has dates, or times that its rows do not share."""
    return bool(times.nunique() <= len(times) / 2 and _text(times).str.contains(r"[1-9]\d?:\d\d|^\d{10}").any())


def _only_describes(sample: pd.DataFrame, tag: str, numbers: list[str]) -> bool:
    """Whether the tags recur, and other numbers belong to a tag or count the rows. Else they are measurements."""
    of_tag = sample[numbers].groupby(sample[tag]).nunique().max() <= 1
    counts = [pd.to_numeric(sample[h], errors="coerce").head(500).diff().abs().median() == 1 for h in numbers]
    return sample[tag].nunique() < len(sample) and all(of_tag | np.array(counts, dtype=bool))


def _with_gaps(values: pd.Series, qualities: list[pd.Series]) -> pd.Series:
    """A reading that is blank or not good ends the value before it, so it gets a word."""
    is_bad = np.any([values.isna(), *map(is_bad_quality, qualities)], axis=0)
    return _text(values).mask(is_bad, BAD) if is_bad.any() else values


def is_bad_quality(quality: pd.Series) -> np.ndarray:
    """Each maker has its own codes, so where none is known to be good, the usual one is."""
    codes, distinct = pd.factorize(quality)
    words = _text(pd.Series(distinct)).map(tidy).astype("str").str.lower().replace({"true": "1", "false": "0"})
    if words.str.fullmatch(_GOOD).any():
        is_bad = ~words.str.fullmatch(_GOOD)
    elif re.search("(?i)(?<!in)valid|good", str(quality.name)) and words.eq("1").any():
        is_bad = words != "1"
    elif len(words) and words.str.fullmatch(r"-?\d+|0x\w+").all():
        is_bad = words != words[np.bincount(codes[codes >= 0]).argmax()]
    else:
        is_bad = words.str.contains(_NOT_GOOD)
    return np.append(is_bad.to_numpy(bool), False)[codes]


def _time_header(own: list[str], usual: str, columns: Mapping[str, Column]) -> str:
    asked = [header for header in own if column_named(header, columns) and not column_named(_stem(header), columns)]
    return [*asked, *(name for name, column in columns.items() if column.role == "time"), usual][0]


def _tag_name(header: str, clock: str) -> str:
    if _stem(clock):
        return _stem(header) or _stem(clock)
    return re.sub(rf"(?i)[ _.](?:{_VALUE})$", "", header)


def _stem(header: str) -> str:
    """'Flow Time' and 'Flow ValueY' both give 'Flow'. 'Time 2' gives nothing."""
    if re.fullmatch(rf"(?i)(?:{_FILLER}|column|[xy])[\W\d_]*", header):
        return ""
    return re.sub(rf"(?i)[\W_]*{_FILLER}[)\]]?$|^{_FILLER}[\W_]+", "", header, count=1)


def _has_fractions(cells: pd.Series) -> bool:
    return bool(_text(cells.head(200)).str.contains(r"\d[.,]\d").any())


def _text(cells: pd.Series) -> pd.Series:
    return (cells.map(number_text, na_action="ignore") if cells.dtype == "float64" else cells).astype("str")

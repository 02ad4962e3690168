"""Matching a file's headers to a recipe's columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from softgauge.schemas.columns import Column, Target
from softgauge.schemas.errors import InputError, listed
from softgauge.tables.units import canonical, is_unit, split_unit

_MOST_HINTS = 6


def _folded(name: str) -> str:
    return re.sub(r"[\s_.\-\u200b\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=1 << 14)
def _without_unit(name: str) -> str:
    return _folded(split_unit(name)[0])


# From strict to loose, so that 'Si(%)' and 'Si[%]' can stand side by side.
_KEYS: list[Callable[[str], str]] = [str.strip, _folded, _without_unit]


def recogniser(columns: Mapping[str, Column]) -> Callable[[str], bool]:
    """A test of whether a cell names one of the columns."""
    keys = {_without_unit(spelling) for name, c in columns.items() for spelling in (name, *c.aliases)}
    return lambda cell: _without_unit(cell) in keys


def column_named(header: str, columns: Mapping[str, Column]) -> Column | None:
    """The column that a header stands for, if any."""
    key = _without_unit(header)
    return next((c for name, c in columns.items() if key in map(_without_unit, (name, *c.aliases))), None)


def has_roles(columns: Mapping[str, Column]) -> bool:
    """A recipe's columns have. Before there is one, they are only names, and any may turn out a target or a time."""
    return any(isinstance(column, Target) or column.role != "input" for column in columns.values())


def match_headers(
    headers: Sequence[str], columns: Mapping[str, Column], units: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The header of each column that has one. `units` are those of a row below the header."""
    refuse_repeats(headers)
    matched: dict[str, str] = {}
    for key in _KEYS:
        free: dict[str, list[str]] = {}
        for header in sorted(set(headers) - set(matched.values())):
            free.setdefault(key(header), []).append(header)
        for name in [name for name in columns if name not in matched]:
            found = [h for s in (name, *columns[name].aliases) for h in free.pop(key(s), [])]
            if key is _without_unit:
                found = [header for header in found if _brackets_hold_units(name, columns[name], header)]
            if len(found) > 1:
                raise InputError(f"The headers {listed(found)} all stand for '{name}'. Keep one of them.")
            if found:
                matched[name] = found[0]
    _refuse_other_units(matched, columns, units or {})
    return {name: matched[name] for name in columns if name in matched}


def refuse_repeats(headers: Sequence[str]) -> None:
    for header, count in Counter(headers).items():
        if count > 1:
            places = " and ".join(str(at + 1) for at, other in enumerate(headers) if other == header)
            raise InputError(f"Columns {places} are both named '{header}'. Rename or remove one.")


def refuse_missing(
    needed: Collection[str],
    columns: Mapping[str, Column],
    matched: Mapping[str, str],
    headers: Sequence[str],
    origin: str,
    cure: str = "",
) -> None:
    if not (missing := [name for name in needed if name not in matched]):
        return
    spare = {_without_unit(header): header for header in headers if header not in matched.values()}
    others, hints = f" Its other headers are {listed(spare.values())}." if spare else "", ""
    for name in missing[:_MOST_HINTS]:
        spellings = map(_without_unit, (name, *columns[name].aliases))
        if near := [key for spelling in spellings for key in get_close_matches(spelling, spare, n=1)]:
            hints += f" The nearest header{f' to {name}' * (len(missing) > 1)} is '{spare.pop(near[0])}'."
    raise InputError(f"{origin} has no column {listed(missing)}.{hints or others}{cure}")


def _brackets_hold_units(name: str, column: Column, header: str) -> bool:
    """'Width (left)' is not 'Width (right)', though both are 'Width' without their brackets."""
    asides = [split_unit(text)[1] for text in (name, header)]
    return not all(asides) or all(map(is_unit, asides)) or bool(column.unit)


def _refuse_other_units(matched: Mapping[str, str], columns: Mapping[str, Column], units: Mapping[str, str]) -> None:
    for name, header in matched.items():
        column = columns[name]
        is_as_declared = header in (name, *column.aliases)
        given = units.get(header) or ("" if is_as_declared else split_unit(header)[1])
        expected = column.unit or next(filter(is_unit, split_unit(name)[1:]), "")
        if given and expected and canonical(given) != canonical(expected):
            raise InputError(
                f"'{header}' is in {given}, but the recipe has '{name}' in {expected}. "
                "Convert the column, or change the recipe's unit and range."
            )

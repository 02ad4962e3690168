"""Numbers as people spell them: decimal commas, thousands separators, and words where a value is missing."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from softgauge.schemas.errors import InputError
from softgauge.tables.units import canonical

# None stands for a table that does not show which: a point is then a decimal mark, and 1,234 is refused.
Decimal = Literal[".", ","] | None

_AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_SPELLED = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    for mark, group in {".": ",", ",": "."}.items()
}
_NO_VALUE = re.compile(
    r"[\W_]*|#[^\W\d][\w/]*[!?]?|n/?a|n\.[adn]\.?|nd|bdl|nan|null|none|bad(?: input)?|i/o timeout|no data|missing|error"
    r"|shutdown|comm fail|scan off|calc failed|pt created|intf shut|not connect(?:ed)?|(?:over|under) range"
    r"|(?:n\.?d\.?\s*)?\(?[<>≤≥]=?\s*(?:[\d.,e+-]+|lo[dq]|dl)\)?|无|缺失?|未检出",
    re.IGNORECASE,
)
_BOUND = re.compile(r"[^\d<>≤≥]*([<>≤≥])=?\s*(.+?)\)?")
_WITH_SUFFIX = re.compile(r"(.*\d)\s*(\D+[23]?)")


def tidy(text: str) -> str:
    """Without padding, full-width forms, typographic minus signs and Excel's guards for text."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("–", "-")
    return text.removeprefix('="').strip("\"'")


def is_number(text: str) -> bool:
    return not np.isnan(to_number(text, "."))


def means_no_value(text: str) -> bool:
    """Whether a cell is what historians and spreadsheets write in place of a value."""
    return bool(_NO_VALUE.fullmatch(text.strip()))


def holds_numbers(cells: Iterable[str]) -> bool:
    """Whether a column is one of numbers, whatever text stands among them: numbers vary, and messages recur."""
    filled = [tidy(cell) for cell in cells if not means_no_value(cell)]
    numbers = [cell for cell in filled if is_number(cell)]
    others = set(filled).difference(numbers)
    if not any(re.search(r"[.,]", number) for number in numbers):  # among whole numbers, '316L' and '06-4' are codes
        codes, distinct = sum(bool(re.fullmatch(r"\S*\d\S*", cell)) for cell in others), len(set(filled))
        if codes > 0.05 * distinct and (codes > 1 or distinct < 10):
            return False
    return not others or len(numbers) > len(filled) / 2 or len(set(numbers)) > len(others)


def split_bound(text: str) -> tuple[int, str]:
    """'<0.05' and 'ND (<0.05)' give (-1, '0.05'), and '>9' gives (1, '9'). Other text has the side 0."""
    found = _BOUND.fullmatch(tidy(text))
    return (-1 if found[1] in "<≤" else 1, found[2]) if found else (0, text)


def split_suffix(text: str) -> tuple[str, str]:
    """'12.5 mm' gives ('12.5', 'mm')."""
    found = _WITH_SUFFIX.fullmatch(text)
    return (found[1], found[2]) if found else (text, "")


def to_number(text: str, decimal: Decimal, unit: str = "") -> float:
    """The number that a cell spells, or NaN. It may be followed by the column's own unit."""
    text = tidy(text)
    if unit and canonical((parts := split_suffix(text))[1]) == canonical(unit):
        text = parts[0]
    text = text if unit else text.removesuffix("%").rstrip()
    text = re.sub(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", text)  # as accounts and SAP write a negative
    marks = [mark for mark, pattern in _SPELLED.items() if re.fullmatch(pattern, text)]
    if not marks:
        return np.nan
    if decimal is None and "," in text and len(marks) == 2:
        raise _ambiguous(text)
    mark = decimal if decimal in marks else marks[0]
    return float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(mark, "."))


def find_decimal(sample: pd.DataFrame, separator: str | None) -> Decimal:
    """The decimal mark shown by cells that can be read in one way only."""
    texts = [cells for _, cells in sample.items() if cells.dtype == "str"]
    if not texts:
        return None
    cells = pd.concat(texts).dropna().str.strip()
    by_point, by_comma = (cells.str.fullmatch(pattern) for pattern in _SPELLED.values())
    points, commas = (by_point & ~by_comma).sum(), (by_comma & ~by_point).sum()
    if max(points, commas) > 20 * min(points, commas):
        return "." if points > commas else ","
    ambiguous = cells[cells.str.fullmatch(_AMBIGUOUS) & cells.str.contains(".", regex=False)]
    if len(ambiguous) and (commas or separator == ";"):
        raise _ambiguous(ambiguous.iloc[0])
    return None


def parse_numbers(cells: Any, decimal: Decimal, unit: str = "") -> tuple[np.ndarray, pd.Series | None]:
    """The cells as floats, and by position those that were filled but spell no number."""
    if not (isinstance(cells, pd.Series) and cells.dtype == "str"):
        try:
            return np.asarray(cells, dtype=np.float64).reshape(len(cells)), None
        except (ValueError, TypeError, OverflowError):
            cells = pd.Series(cells, dtype=object).astype("str")
    if (values := plain_numbers(cells, decimal)) is not None:
        return values, None
    text = pc.utf8_trim_whitespace(_with_points(cells, decimal))
    is_plain = pc.match_substring_regex(text, r"^-?\d+(\.\d*)?([eE][+-]?\d+)?$")
    values = pc.if_else(is_plain, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
    rest = cells.reset_index(drop=True)[np.isnan(values)].dropna().str.strip()
    rest = rest[rest != ""]
    values[rest.index] = rest.map({cell: to_number(cell, decimal, unit) for cell in rest.unique()})
    return values, rest[np.isnan(values[rest.index])]


def plain_numbers(cells: pd.Series, decimal: Decimal) -> np.ndarray | None:
    """The quick way, for cells that are all blanks or bare numbers."""
    try:
        return _with_points(cells, decimal).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def number_text(number: float) -> str:
    """A true number among text, spelled so that 1.234 is not taken for a thousand and more."""
    text = repr(number).removesuffix(".0")
    return text + "0" if re.fullmatch(_AMBIGUOUS, text) else text


def _with_points(cells: pd.Series, decimal: Decimal) -> pa.Array:
    """The cells with a point as their decimal mark.

    Among decimal commas, a point may group thousands. It becomes an apostrophe, so that Arrow cannot take it for
    a decimal mark and `to_number` reads that cell.
    """
    text = pa.array(cells)
    return pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".") if decimal == "," else text


def _ambiguous(text: str) -> InputError:
    return InputError(
        f"'{text}' may hold a decimal mark or a thousands separator, and no other value tells which. "
        'Give --decimal "." or --decimal ",", or set `decimal` under [file] in the recipe.'
    )

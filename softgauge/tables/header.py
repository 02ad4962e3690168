"""Finding the header among titles, remarks, units and merged cells."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, zip_longest

import pandas as pd

from softgauge.tables.dates import looks_like_date
from softgauge.tables.numbers import is_number, means_no_value, split_suffix, to_number
from softgauge.tables.units import is_unit

# Beside one of these, C and S are carbon and sulphur, and not degrees and seconds.
_ELEMENTS = {"Si", "Mn", "P", "S", "O", "Cr", "Ni", "Cu", "Al", "Fe", "Mo", "Ti", "Mg", "Ca", "Zn", "Pb"}


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    row: int  # counted from 1; 0 where the table has no header
    rows_above_data: int


def find_header(head: list[list[str]], is_wanted: Callable[[str], bool], stated: int | None) -> Header:
    """`is_wanted` knows the recipe's names; `stated` is the recipe's `header_row`."""
    if (lines := [" ".join(row).strip() for row in head]).count("END HEADER") == lines.count("BEGIN HEADER") == 1:
        names = lines[lines.index("BEGIN HEADER") + 1 : (end := lines.index("END HEADER"))]  # Petrel's, one a line
        return Header([name.rpartition(",")[2] for name in names], [""] * len(names), 0, end + 1)
    if head[0][:1] == ["TOA5"] and len(head) > 3 and stated in (None, 2):  # Campbell's: names, units, statistics
        return Header(head[1], (head[2] + [""] * len(head[1]))[: len(head[1])], 2, 4)
    widths = Counter(len(row) for row in head if _filled(row) > 1 and not row[0].startswith("#"))
    [(width, _)] = widths.most_common(1) or [(1, 0)]
    rows = [_without_remark_sign([" ".join(cell.split()) for cell in row], width) for row in head]
    texts = _text_columns(rows)
    rows = _without_wide_titles(rows, texts) if stated is None else rows
    at = _header_position(rows, texts, is_wanted) if stated is None else stated - 1
    at = _numbering_position(rows) if stated is None and at < 0 else at
    if not 0 <= at < len(rows):
        return _without_header(head, rows, width)
    unnamed = [f"column_{n + 1}" for n in range(len(rows[at]))]
    if _is_numbering(rows[at]) and any(map(is_wanted, unnamed)):
        rows[at] = unnamed
    if at and _continues(rows[at - 1], rows[at]) and _needs_upper_row(rows[at - 1], rows[at]):
        at -= 1
        names, below = _merged(rows[at], rows[at + 1], is_wanted), at + 2
    elif at + 1 < len(rows) and _is_merged(rows[at], rows[at + 1]) and not _is_units(rows[at + 1], texts):
        names, below = _merged(rows[at], rows[at + 1], is_wanted), at + 2
    else:
        names, below = rows[at], at + 1
    units = [""] * len(names)
    for row in rows[below:]:
        if _is_units(row, texts):
            units = [cell.strip("()[]（）-—") for cell in row] + units
        elif not (_is_rule(row) or _is_description(row, texts)):
            break
        below += 1
    return Header(names, units[: len(names)], at + 1, below)


def _text_columns(rows: list[list[str]]) -> set[int]:
    """The positions where the rows of data hold words, and not numbers or dates."""
    columns = zip_longest(*islice((row for row in rows if any(map(_is_value, row))), 40), fillvalue="")
    return {at for at, cells in enumerate(columns) if sum(map(_is_word, cells)) > sum(map(_is_value, cells))}


def _without_wide_titles(rows: list[list[str]], texts: set[int]) -> list[list[str]]:
    """A logger's line about itself can have more cells than the row below, which names every column of the data."""
    extents = [max((at + 1 for at, cell in enumerate(row) if cell), default=0) for row in rows]
    for at, row in enumerate(rows[1:10], 1):
        is_names = 1 < len(set(filter(_is_word, row))) == extents[at] == max(extents[at + 1 :], default=0)
        is_wider = [_filled(above) > extents[at] for above in rows[:at]]
        if is_names and is_wider[-1] and sum(is_wider) == 1 and not _is_units(row, texts):
            return [[]] * at + rows[at:]
    return rows


def _header_position(rows: list[list[str]], texts: set[int], is_wanted: Callable[[str], bool]) -> int:
    """The row with the most names, up to the first row of data. -1 if the data has no header."""
    widest = max(map(_filled, rows))
    wanted = [sum(is_wanted(cell) for cell in row if _is_word(cell)) for row in rows[:50]]
    if max(wanted) > 1:
        return wanted.index(max(wanted))
    is_data = [_filled(row) > widest / 2 and sum(map(_is_value, row)) > widest / 2 for row in rows]
    has_value = [_filled(row) > widest / 2 and any(map(_is_value, row)) for row in rows]
    first_data = next((kind.index(True) for kind in (is_data, has_value) if any(kind)), 0)

    def names_in(at: int) -> int:
        row = rows[at]
        words = {position: cell for position, cell in enumerate(row) if _is_word(cell)}
        months = sum(map(looks_like_date, row))
        if months > max(2, widest / 2):
            return months
        is_listing = bool(row) and bool(re.match(r"\d+\s*:", row[0]))
        if is_listing or _filled(row) <= widest / 2 or (has_value[at] and words.keys() <= texts):
            return 0
        is_second = at and _is_units(row, texts) and _filled(rows[at - 1]) >= _filled(row)
        return len(set(words.values())) * (1 if is_second else 2)

    best = max(reversed(range(first_data + 1)), key=names_in)  # a title can be as wide as a narrow table
    return best if names_in(best) else -1


def _numbering_position(rows: list[list[str]]) -> int:
    """A first row of 1, 2, 3 is a header, unless the data could count like that too. -1 if there is none."""
    at = next((at for at, row in enumerate(rows) if any(map(_is_value, row))), 0)
    below = [cell for row in rows[at + 1 : at + 20] for cell in row if is_number(cell)]
    has_fractions = sum(to_number(cell, ".") % 1 > 0 for cell in below) > len(below) / 2
    return at if _is_numbering(rows[at]) and (has_fractions or len(rows[at]) > 5) else -1


def _is_numbering(row: list[str]) -> bool:
    numbers = [to_number(cell, ".") for cell in row]
    return len(row) > 2 and any(numbers == list(range(start, start + len(row))) for start in (0, 1))


def _without_header(head: list[list[str]], rows: list[list[str]], width: int) -> Header:
    """Seismic exports list their columns in remarks, as '# 3: Inline'. Other columns get numbers."""
    first = next((at for at, row in enumerate(rows) if len(row) == width and _is_data(head[at])), len(rows))
    numbered = (re.fullmatch(r"(\d+)\s*:\s*(.+)", " ".join(row).strip()) for row in rows[:first])
    listed = {int(found[1]): found[2] for found in numbered if found}
    return Header([listed.get(n, f"column_{n}") for n in range(1, width + 1)], [""] * width, 0, first)


def _merged(upper: list[str], lower: list[str], is_wanted: Callable[[str], bool]) -> list[str]:
    """A merged cell leaves blanks to its right. Its name is added where the lower one does not suffice."""
    width = max(len(upper), len(lower))
    upper, lower = ((row + [""] * width)[:width] for row in (upper, lower))
    spans = pd.Series(upper).replace("", None).ffill().fillna("")
    repeated = {name for name, count in Counter(lower).items() if count > 1}
    names = []
    for own, span, name in zip(upper, spans, lower, strict=True):
        both = f"{span} {name}".strip()
        names.append(own if not name else both if name in repeated or is_wanted(both) else name)
    return names


def _is_merged(upper: list[str], lower: list[str]) -> bool:
    return _continues(upper, lower) and any(b and not a for a, b in zip(upper[1:], lower[1:], strict=False))


def _continues(upper: list[str], lower: list[str]) -> bool:
    return len(upper) == len(lower) and _filled(upper) > 1 and not any(map(_is_value, upper + lower))


def _needs_upper_row(upper: list[str], lower: list[str]) -> bool:
    names = [cell for cell in lower if cell]
    return len(set(names)) < len(names) or any(a and not b for a, b in zip(upper, lower, strict=True))


def _without_remark_sign(row: list[str], width: int) -> list[str]:
    """A '#' can also head a column of row numbers. The row is then as wide as the data."""
    if row[:1] == ["#"] and len(row) > 1 and (len(row) == width + 1 or re.fullmatch(r"-|\d+:", row[1])):
        return row[1:]
    if row and re.match(r"#\s*\S", row[0]) and not re.match(r"# ?of\b", row[0]):
        return [row[0].lstrip("# ").strip('"'), *row[1:]]
    return row


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


@lru_cache(maxsize=1 << 16)
def _is_value(cell: str) -> bool:
    number, suffix = split_suffix(cell)
    return is_number(number if is_unit(suffix) else cell) or looks_like_date(cell)


def _is_word(cell: str) -> bool:
    return not means_no_value(cell) and not _is_value(cell)


def _is_data(row: list[str]) -> bool:
    return not row[0].startswith("#") and any(map(_is_value, row))


def _is_rule(row: list[str]) -> bool:
    return not re.search(r"[^-=_\s]", "".join(row))


def _is_description(row: list[str], texts: set[int]) -> bool:
    """Historians describe each tag in a row of its own, which has no time."""
    return not row[0] and not any(map(_is_value, row)) and any(_words_over_numbers(row, texts))


def _is_units(row: list[str], texts: set[int]) -> bool:
    words = _words_over_numbers(row, texts)
    if _ELEMENTS.intersection(words):
        return False
    units = sum(is_unit(cell) or bool(re.match(r"[(\[（]|\w{1,3}/\w{1,3}$", cell)) for cell in words)
    has_value = any(looks_like_date(cell) or (is_number(cell) and cell != "1") for cell in row)
    return not has_value and units >= max(1, len(words) / 3)


def _words_over_numbers(row: list[str], texts: set[int]) -> list[str]:
    return [cell for at, cell in enumerate(row) if at not in texts and (_is_word(cell) or cell == "%")]

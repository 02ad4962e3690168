"""Delimited text files."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError
from softgauge.tables.grid import HEAD_ROWS, Grid, batches
from softgauge.tables.limits import LIMITS, refuse_large_table, refuse_past
from softgauge.tables.moments import CLOCK

# Left open, the choice takes Chinese for Korean.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
# The first wins a tie: a file with semicolons and decimal commas splits evenly on both.
_SEPARATORS = "\t;|, "
_BEFORE_UNIT = re.compile(r"(?<=[^\W\d]) (?=[(\[]\D)")  # as in 'X (m)', which is one cell
_DAY = r"\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}"
_TIMESTAMP = re.compile(rf"(?<!\S){_DAY} +{CLOCK}(?!\S)")
_BARE = re.compile(rf"-?\d+(?:[.,]\d+)?|{_DAY}|\d\d?:\d\d(?::\d\d)?")
_DECIMAL_COMMA = re.compile(r"[+-]?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+(?:[eE][+-]?\d+)?")
_SAMPLE_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 22


def text_grid(path: Path, options: FileOptions) -> Grid:
    encoding = options.encoding or find_encoding(path)
    try:
        with open_text(path, encoding) as file:
            sample = file.read(_SAMPLE_BYTES)
        separator = options.separator or _find_separator(sample, options.decimal)
        head = _head(sample, separator)
        if joins_times := separator == " " and _has_one_name_for_timestamps(sample):
            head = _head(sample, separator, joins_times)
    except (UnicodeError, LookupError, csv.Error) as error:
        raise _unreadable(path, encoding, error) from None
    width = max(map(len, head), default=0)
    refuse_past(path, "columns", width)
    likely_rows = path.stat().st_size * len(sample.splitlines()) / (len(sample) or 1)
    if 2 * likely_rows > min(LIMITS["rows"], LIMITS["cells"] / (width or 1)):
        refuse_large_table(path, _count_lines(path) - 1, width)
    layout = options.model_copy(update={"encoding": encoding, "separator": separator, "sheet": None})
    how = path, encoding, separator
    return Grid(head, partial(_body, *how, joins_times), layout, None if separator == " " else partial(_whole, *how))


def find_encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)
        sample += file.read(len(sample) % 2 if b"\0" in sample else 0)  # a whole UTF-16 line end
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1)
    # Text in another encoding is next to never valid UTF-8, however unlikely a table of numbers looks as prose.
    match = min(matches, key=lambda found: "utf_8" not in found.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path.name} is not a table: it holds binary or NUL bytes, and is no workbook or Parquet.")
    return "utf-8" if "utf_8" in match.could_be_from_charset else match.encoding.replace("_", "-")


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    return path.open(encoding="utf-8-sig" if is_utf8 else encoding, newline="")


def _rows(lines: Iterable[str], separator: str, joins_times: bool) -> Iterator[list[str]]:
    if joins_times:
        lines = (_TIMESTAMP.sub(r'"\g<0>"', line) for line in lines)
    if separator == " ":
        lines = (_BEFORE_UNIT.sub("", line.replace("\t", " ").strip()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _head(sample: str, separator: str, joins_times: bool = False) -> list[list[str]]:
    return list(islice(_rows(io.StringIO(sample, newline=""), separator, joins_times), HEAD_ROWS))


def _has_one_name_for_timestamps(sample: str) -> bool:
    """Between spaces, '2024-03-13 06:00' is one cell under 'Time', and two under 'Date Time'."""
    rows = list(zip(_head(sample, " "), _head(sample, " ", joins_times=True), strict=False))
    stamped = [at for at, (apart, joined) in enumerate(rows) if len(joined) < len(apart)]
    if not stamped:
        return False
    [((apart, joined), _)] = Counter(tuple(map(len, rows[at])) for at in stamped).most_common(1)
    first = next(at for at in stamped if len(rows[at][1]) == joined)
    widths = [len(row) - (row[:1] == ["#"]) for row, _ in reversed(rows[:first])]
    return next((width == joined for width in widths if width in (apart, joined)), False)


def _find_separator(sample: str, decimal: str | None) -> str:
    lines = [line for line in map(str.strip, sample.splitlines()[:HEAD_ROWS]) if line and line[0] != "#"]
    with_comma = [line for line in lines[1:] if "," in line]
    has_one_name = bool(lines) and "," not in lines[0] and not _BARE.fullmatch(lines[0])
    if with_comma and (has_one_name or decimal == ",") and all(map(_DECIMAL_COMMA.fullmatch, with_comma)):
        return ";"  # a single column, whose commas are decimal marks
    return max(_SEPARATORS, key=partial(_evenness, sample))


def _evenness(sample: str, separator: str) -> float:
    """How many of the first rows a separator cuts into the same number of cells."""
    try:
        rows = [row for row in _head(sample, separator) if len(row) > 1]
    except csv.Error:
        return 0
    # Dates and titles hold spaces and commas by chance, so those need a clear lead, or to leave bare numbers.
    is_bare = bool(rows) and all(map(_BARE.fullmatch, rows[-1]))
    weight = {" ": 0.9 if is_bare else 0.4, ",": 0.8}.get(separator, 1)
    return weight * max(Counter(map(len, rows)).values(), default=0)


def _count_lines(path: Path) -> int:
    lines = 0
    with path.open("rb") as file:
        while lines <= LIMITS["rows"] + 1 and (block := file.read(_BLOCK_BYTES)):
            lines += block.count(b"\n") or block.count(b"\r")
    return lines


def _body(
    path: Path, encoding: str, separator: str, joins_times: bool, skip: int, width: int
) -> Iterator[pd.DataFrame]:
    try:
        if separator != " ":
            try:
                for chunk in _even_chunks(path, encoding, separator, skip, width):
                    skip += len(chunk)
                    yield chunk
                return
            except pa.ArrowInvalid:
                pass  # Arrow is fast but stops at a ragged row; the csv module goes on from there
        yield from _ragged_chunks(path, encoding, separator, joins_times, skip, width)
    except (UnicodeError, csv.Error) as error:
        raise _unreadable(path, encoding, error) from None


def _even_chunks(path: Path, encoding: str, separator: str, skip: int, width: int) -> Iterator[pd.DataFrame]:
    with pyarrow.csv.open_csv(path, *_arrow_options(path, encoding, separator, skip, width, [], ".")) as reader:
        yield from map(_frame, reader)


def _whole(
    path: Path, encoding: str, separator: str, skip: int, width: int, numbers: list[int], decimal: str
) -> pd.DataFrame | None:
    try:
        return _frame(
            pyarrow.csv.read_csv(path, *_arrow_options(path, encoding, separator, skip, width, numbers, decimal))
        )
    except (pa.ArrowInvalid, UnicodeError):
        return None


def _arrow_options(
    path: Path, encoding: str, separator: str, skip: int, width: int, numbers: list[int], decimal: str
) -> tuple:
    types = {str(at): pa.float64() if at in numbers else pa.large_string() for at in range(width)}
    return (
        pyarrow.csv.ReadOptions(
            column_names=list(types), skip_rows_after_names=skip, encoding=encoding, block_size=_BLOCK_BYTES
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=_has_quotes(path), ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, decimal_point=decimal
        ),
    )


def _has_quotes(path: Path) -> bool:
    """Without any, no cell can hold a line break, and Arrow reads twice as fast."""
    with path.open("rb") as file:
        return any(b'"' in block for block in iter(partial(file.read, _SAMPLE_BYTES), b""))


def _frame(rows: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    last = rows.columns[-1]
    if last.type == pa.large_string() and pc.any(pc.match_substring(last, "\n")).as_py():
        raise pa.ArrowInvalid("An unclosed quote may have swallowed rows.")
    return rows.to_pandas(split_blocks=True)


def _ragged_chunks(
    path: Path, encoding: str, separator: str, joins_times: bool, skip: int, width: int
) -> Iterator[pd.DataFrame]:
    def fitted(number: int, row: list[str]) -> list[str]:
        if row and len(row) <= width and row[-1].count(separator) >= max(1, width - 1) and "\n" in row[-1]:
            raise csv.Error(f"row {number} runs on over further lines")
        is_remark = len(row) < 2 or row[0].startswith("#")
        has_lost_cells = separator == " " and len(row) < width
        if not is_remark and (any(cell.strip() for cell in row[width:]) or has_lost_cells):
            raise InputError(
                f"Row {number} of {path.name} has {len(row)} cells where the header has {width}, so its "
                "values cannot be placed. Mend the row, or quote values that hold the separator."
            )
        return row if len(row) == width else (row + [""] * width)[:width]

    with open_text(path, encoding) as file:
        numbered = islice(enumerate(_rows(file, separator, joins_times), start=1), skip, None)
        for batch in batches((fitted(number, row) for number, row in numbered), width):
            yield pd.DataFrame(batch, dtype="str").replace("", None)


def _unreadable(path: Path, encoding: str, error: Exception) -> InputError:
    cure = "Look for an unclosed quote" if isinstance(error, csv.Error) else "Name its --encoding"
    return InputError(f"{path.name} cannot be read as {encoding} text ({error}). {cure}.")

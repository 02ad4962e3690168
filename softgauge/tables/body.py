"""Telling the rows of data from what else stands below a header."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from softgauge.schemas.errors import InputError, listed
from softgauge.tables.dates import looks_like_date
from softgauge.tables.numbers import is_number

_FOOTER_ROWS = 5
_SUBTOTAL = r"sub-?total|zwischensumme|小 ?计"
_SUMMARY = (
    r"(?:(?:grand )?totals?|sum(?:me)?|gesamt|average|avg|mean|mittelwert|m(?:in|ax)(?:imum)?|std\.? ?dev|count"
    r"|[合总] ?计|平均值?|最[大小]值|标准差)\s*[:：]?"
)
_DOUBTFUL = rf"^(?:[\s\pZ\x1a`=*_-]*|#.*|\s*(?:{_SUBTOTAL}|{_SUMMARY})\s*)$"


def data_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    """Without empty rows, rules, remarks, subtotals, and the totals or statistics that close a table."""
    lead = chunk.iloc[:, 0]
    doubtful = lead.isna()
    if lead.dtype == "str":
        # With `case=False`, pandas would match in Python, cell by cell.
        matches = pc.match_substring_regex(pa.array(lead), _DOUBTFUL, ignore_case=True)
        doubtful |= matches.fill_null(False).to_numpy(zero_copy_only=False)
    if not doubtful.any():
        return chunk
    text = chunk[doubtful].astype("str").fillna("").apply(lambda cells: cells.str.strip(" \t\x1a"))
    label = text.iloc[:, 0].where(text.iloc[:, 0] != "", text.iloc[:, min(1, text.shape[1] - 1)])
    is_alone = (text.iloc[:, 1:] == "").all(axis=1)
    is_aside = is_alone | label.str.fullmatch(_SUBTOTAL, case=False)
    if (is_marked := label.str.startswith("# ")).any():
        is_aside |= text[is_marked].apply(_is_remark, axis=1).reindex(text.index, fill_value=False)
    # 'Total' and 'Max' are also names, so they count only where they stand once and no data follows.
    is_summary = label.str.fullmatch(_SUMMARY, case=False) & ~label.duplicated(keep=False)
    last = chunk.index.difference(text.index[is_aside | is_summary])[-_FOOTER_ROWS - 1 :]
    full = last[chunk.loc[last].notna().mean(axis=1) > 0.5]  # a footer, such as a signature, fills few cells
    closes = text.index > max([0, *last[:1], *full])
    return chunk.drop(text.index[is_aside | (is_summary & closes)])


def under_their_headers(chunks: Iterable[pd.DataFrame], units: Iterable[str], origin: str) -> Iterator[pd.DataFrame]:
    """Exports that were pasted together repeat their header, and not always in the same order."""
    order, units = None, set(filter(None, units))
    for chunk in chunks:
        headers, start = list(chunk), 0
        for at, names in [*_header_rows(chunk, origin), (len(chunk), None)]:
            part = chunk.iloc[start:at]
            if start and units and set(part.head(1).stack().dropna().astype("str").str.strip("()[] ")) >= units:
                part = part.iloc[1:]
            if len(part):
                yield part.set_axis(order, axis=1)[headers] if order else part
            order, start = names or order, at + 1


def _header_rows(chunk: pd.DataFrame, origin: str) -> Iterator[tuple[int, list[str]]]:
    known = {header.casefold(): header for header in chunk}
    spellings = {spell(header) for header in chunk for spell in (str, str.lower, str.upper, "\ufeff{}".format)}
    leads = chunk.iloc[:, :2].select_dtypes("str")
    for at in leads.isin([name for name in spellings if not _is_value(name)]).any(axis=1).to_numpy().nonzero()[0]:
        cells = [" ".join(cell.strip("\ufeff").split()) for cell in chunk.iloc[at].astype("str").fillna("")]
        cells = [cell or header for cell, header in zip(cells, chunk, strict=True) if cell or header[:7] == "column_"]
        names = [known[cell.casefold()] for cell in cells if cell.casefold() in known]
        if len(set(names)) == len(known):
            yield at, names
        elif len(set(names)) > max(1, len(cells) / 2):
            raise InputError(
                f"Row {chunk.index[at]} of {origin} is a second header, with other columns: {listed(cells)}. "
                "Give both parts the same columns, or save them apart."
            )


def _is_remark(row: pd.Series) -> bool:
    """'# 1 tank' with numbers beside it is a name. '# 51.7' begins a row that has been struck out."""
    label, *others = filter(None, row)
    return not label[2:].isdigit() and (_is_value(label[2:]) or not any(map(is_number, others)))


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_date(cell)

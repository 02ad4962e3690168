"""Telling the rows of data from what else stands below a header."""

import pandas as pd

_FOOTER_ROWS = 5
_SUBTOTAL = r"sub-?total|zwischensumme|小 ?计"
_SUMMARY = (
    r"(?:(?:grand )?totals?|sum(?:me)?|gesamt|average|avg|mean|mittelwert|m(?:in|ax)(?:imum)?|std\.? ?dev|count"
    r"|[合总] ?计|平均值?|最[大小]值|标准差)\s*[:：]?"
)


def data_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    """Without empty rows, rules, remarks, subtotals, and the totals or statistics that close a table."""
    lead = chunk.iloc[:, 0]
    doubtful = lead.isna()
    if lead.dtype == "str":
        doubtful |= lead.str.fullmatch(rf"[\s\x1a`=*_-]*|#.*|\s*(?:{_SUBTOTAL}|{_SUMMARY})\s*", case=False)
    if not doubtful.any():
        return chunk
    text = chunk[doubtful].astype("str").fillna("").apply(lambda cells: cells.str.strip(" \t\x1a"))
    label = text.iloc[:, 0].where(text.iloc[:, 0] != "", text.iloc[:, min(1, text.shape[1] - 1)])
    is_alone = (text.iloc[:, 1:] == "").all(axis=1)
    is_aside = is_alone | label.str.fullmatch(rf"# \D.*|# \d+\D.*|{_SUBTOTAL}", case=False)
    # 'Total' and 'Max' are also names, so they count only where they stand once and no data follows.
    is_summary = label.str.fullmatch(_SUMMARY, case=False) & ~label.duplicated(keep=False)
    last = chunk.index.difference(text.index[is_aside | is_summary])[-_FOOTER_ROWS - 1 :]
    full = last[chunk.loc[last].notna().mean(axis=1) > 0.5]  # a footer, such as a signature, fills few cells
    closes = text.index > max([0, *last[:1], *full])
    return chunk.drop(text.index[is_aside | (is_summary & closes)])

"""Columns that a draft must not take at face value: leaks, lot numbers, and times that are none."""

import re

import numpy as np
import pandas as pd

from softgauge.data.screening import leak_sentence
from softgauge.drafting.roles import Entries
from softgauge.schemas.columns import Column
from softgauge.schemas.errors import listed
from softgauge.statistics.leaks import certain_leaks
from softgauge.statistics.outliers import is_continuous
from softgauge.tables.conversion import convert
from softgauge.tables.source import Source

_NAMED_AS_LOT = (
    r"(?i)(?:.*[\s_])?(?:lot|batch|sample|specimen|charge|coil|heat)[\s_]*(?:id|no\.?|nr\.?|number|#)?|.*[批炉样]号"
)
_ELEMENT = r"(?:w\W?)?\W?(?:[CPSV]|Si|Mn|Ti|Cr|Ni|Cu|Mo|Al|Fe|Zn|Pb|Mg|SiO2|CaO|MgO|Al2O3|FeO)[\W_]*(?:ppm|pct)?\W*"
_FEWEST_LOTS = 8
_LARGEST_LOT = 12  # rows, for a column that is not named as one
_SPREAD_WITHIN = 0.2


def without_traps(
    entries: Entries, targets: Entries, cells: pd.DataFrame, source: Source, is_ordered: bool
) -> tuple[Entries, list[str]]:
    """The entries with other roles for such columns, and a sentence for each."""
    columns = {name: Column(**entry) for name, entry in (entries | targets).items()}
    read = {name: cells[name] for name, column in columns.items() if column.role in ("input", "time")}
    values = pd.DataFrame(convert(read, columns, source.layout).values)
    entries, remarks = dict(entries), []
    for name in [name for name in read if columns[name].role == "time"]:
        if values[name].count() < 0.8 * cells[name].count():
            entries[name] = {"role": "id"}
            remarks.append(f"'{name}' spells no whole dates, so the rows are taken in the order of the file.")
        is_ordered = True
    inputs = values[[name for name in entries if columns[name].role == "input"]]
    numbers = inputs.select_dtypes("number")
    leaks = {leak: target for target in targets for leak in certain_leaks(numbers, values[target])}
    if leaks and len(leaks) < inputs.shape[1]:
        entries |= {name: {"role": "ignore"} for name in leaks}
        remarks.append(leak_sentence(leaks))
    measured = numbers.loc[:, [is_continuous(own.to_numpy()) for _, own in numbers.items()]]
    ids = [name for name in entries if columns[name].role == "id"]
    has_group = any(column.role == "group" for column in columns.values())
    for name in [*ids, *inputs] if inputs.shape[1] > 1 else ids:
        if _names_lots(inputs[name] if name in inputs else cells[name].reset_index(drop=True), measured):
            entries[name] = {"role": "id" if is_ordered or has_group else "group"}
            kept_together = "" if is_ordered or has_group else ", and each lot's rows are held out together"
            remarks.append(f"'{name}' names lots, so it is no input{kept_together}.")
            has_group = True
    return entries, remarks + _same_assay(entries, targets)


def _same_assay(entries: Entries, targets: Entries) -> list[str]:
    elements = [name for name, entry in entries.items() if "role" not in entry and re.fullmatch(_ELEMENT, name, re.I)]
    if len(elements) < 2 or not any(re.fullmatch(_ELEMENT, name, re.I) for name in targets):
        return []
    return [
        f"{listed(elements)} may come from the same assay as the target. If so, they are not known when a "
        "prediction is needed: leave them out with --ignore, or take the inputs from another table with --with."
    ]


def _names_lots(cells: pd.Series, measured: pd.DataFrame) -> bool:
    """By its header, or since the few rows that share a value share their readings too."""
    lots = cells.nunique()
    if not _FEWEST_LOTS <= lots <= cells.count() / 1.5 or (cells.dtype == float and (cells.dropna() % 1).any()):
        return False
    runs = (cells != cells.shift()).sum()
    if re.fullmatch(_NAMED_AS_LOT, str(cells.name)) and (cells.dtype != float or runs < len(cells) / 1.5):
        return True
    others = measured.drop(columns=cells.name, errors="ignore")
    if cells.count() > _LARGEST_LOT * lots or others.empty or (cells.dtype == float and not _counts_up(cells)):
        return False
    return bool((others.groupby(cells).var().mean() / others.var()).median() < _SPREAD_WITHIN)


def _counts_up(cells: pd.Series) -> bool:
    return bool(np.mean(np.diff(np.unique(cells.dropna())) == 1) > 0.8)

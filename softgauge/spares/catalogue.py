"""What a store knows of each part besides its demand: from the ledger, and from a stock list."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.recipe import Recipe
from softgauge.spares.entries import Entries
from softgauge.spares.periods import Period
from softgauge.tables.conversion import as_text
from softgauge.tables.matching import recogniser
from softgauge.tables.numbers import Decimal, means_no_value, to_number
from softgauge.tables.source import open_table

# The headers that `order` looks for, whether or not the recipe declares them. The first that is there counts.
ORDERING = {
    "description": [
        "description",
        "part name",
        "item name",
        "item description",
        "material description",
        "名称",
        "品名",
    ],
    "criticality": ["criticality", "criticality weight", "critical", "essentiality", "重要度", "关键度"],
    "lead_time": ["lead_time", "lead time months", "提前期"],
    "stock": ["stock", "on hand", "stock on hand", "qty on hand", "quantity on hand", "in stock", "库存", "库存量"],
    "on_order": ["on_order", "qty on order", "quantity on order", "open orders", "due in", "在途", "在途量"],
    "price": ["unit price", "price", "unit cost", "standard price", "price each", "单价", "价格"],
}
_COUNTED = ("stock", "on_order")
_NUMBERS = (*_COUNTED, "lead_time", "price")
_PART = ["part", "part number", "part no", "item", "item no", "material", "sku", "件号", "航材"]
_ON_HAND = ["quantity", "qty", "balance", "数量"]  # which mean the stock only in a stock list
_CURRENCY = r"^(?:[$£€¥￥]|[A-Z]{3})\s*|\s*(?:[$£€¥￥元]|[A-Z]{3})$"
_CLASSES = {
    9: ("a", "high", "h", "vital", "v", "critical", "yes", "y", "true", "高"),
    3: ("b", "medium", "m", "essential", "e", "中"),
    1: ("c", "low", "l", "desirable", "d", "no", "n", "false", "低"),
}


@dataclass(frozen=True)
class Catalogue:
    """`facts` has a row for each series, and a column for each role that was found. `notes` has one too, and
    a column for each thing to say of some.
    """

    facts: pd.DataFrame
    notes: pd.DataFrame
    messages: list[str] = field(default_factory=list)


def role_of(header: str) -> str | None:
    return next((role for role, names in ORDERING.items() if _first([header], names)), None)


def with_facts(recipe: Recipe) -> Recipe:
    """The recipe that also reads those headers. It takes them as text, so that no price can cost a row its demand."""
    columns = {name: c for name, c in recipe.columns.items() if not (c.role == "ignore" and role_of(name))}
    is_taken = recogniser(columns | recipe.targets)
    for role, names in ORDERING.items():
        fact = Column.model_validate({"role": role, "type": "text", "optional": True})
        columns |= {name: fact for name in names if not (recipe.named(fact.role) or is_taken(name))}
    return recipe.changed(columns=columns)


def from_ledger(entries: Entries, ids: np.ndarray) -> Catalogue:
    """Each series' latest values. A stock from before the last period gets a note with its date."""
    recipe, rows, account = entries.recipe, entries.rows, entries.account
    series = rows[name].to_numpy() if (name := recipe.named("series")) else np.zeros(len(rows))
    facts, notes = pd.DataFrame(index=ids), pd.DataFrame(index=ids)
    for role, names in ORDERING.items():
        declared = (name for name, column in recipe.columns.items() if column.role == role)
        if not (name := next(declared, None) or _first(recipe.inputs, names)):
            continue
        cells = _numbers(rows[name], account.layout.decimal) if role in _NUMBERS else rows[name]
        facts[role] = cells.groupby(series).last()
        if role in _COUNTED:
            period, dated = Period.of(recipe), entries.times.where(cells.notna()).groupby(series).max().dropna()
            is_stale = period.numbers(dated) < period.numbers(entries.times).max()
            notes[role] = f"{role} as of " + dated[is_stale].astype("str").str[:10].str.removesuffix(".0")
    return Catalogue(facts, notes)


def with_stock_list(catalogue: Catalogue, path: Path, recipe: Recipe) -> Catalogue:
    """The list goes before the ledger. Stores list no empty bins, so a part that it lacks has no stock."""
    listing, ids = _stock_list(path, recipe), catalogue.facts.index
    listing.index = _as_in_ledger(listing.index, ids) if recipe.named("series") else ids[:1].repeat(len(listing))
    if not listing.index.isin(ids).any():
        raise InputError(
            f"{path.name} has none of the ledger's parts: {listed(listing.index, 3)}, not {listed(ids, 3)}."
        )
    parts, counted = listing.groupby(level=0), listing.columns.intersection(_COUNTED)
    own = parts.last().assign(**parts[counted].sum(min_count=1)).reindex(ids)
    is_absent = ~ids.isin(listing.index)
    own.loc[is_absent, counted] = 0
    facts, notes = (table.drop(columns=counted, errors="ignore") for table in (catalogue.facts, catalogue.notes))
    notes["absent"] = np.where(is_absent & ("stock" in own), f"not in {path.name}, so taken to have no stock", "")
    messages = [f"{path.name}: {listed(own.columns)} for {(~is_absent).sum():,} of the {len(ids):,} series."]
    if len(repeated := listing.index[listing.index.duplicated()].unique()) and len(counted):
        messages.append(f"The rows of {listed(repeated)} are summed, as bins of one part.")
    if len(unknown := listing.index.difference(ids)):
        messages.append(f"With no demand in the ledger, these get no line: {listed(unknown)}.")
    return Catalogue(own.combine_first(facts).reindex(ids), notes, [" ".join(messages)])


def weights(criticality: pd.Series) -> pd.Series:
    """A number is the weight itself, and a class has its own. A blank counts as the least."""
    of_class = {name: weight for weight, names in _CLASSES.items() for name in names}
    texts = pd.Series(as_text(criticality), criticality.index).dropna()
    found = texts.map({text: of_class.get(text.lower(), to_number(text, ".")) for text in texts.unique()})
    if len(wrong := texts[~(found > 0)]):
        raise InputError(
            f"The criticality '{wrong.iloc[0]}' of '{wrong.index[0]}' is neither a weight above 0, nor A, B or C, "
            "nor high, medium or low. Mend the column, or rename it to do without."
        )
    return found.astype(float).reindex(criticality.index).fillna(found.min() if len(found) else 1)


def _stock_list(path: Path, recipe: Recipe) -> pd.DataFrame:
    """Its columns by role, under its parts."""
    series = recipe.named("series")
    wanted = ORDERING | {"stock": ORDERING["stock"] + _ON_HAND} | ({"series": _PART} if series else {})
    for name, column in recipe.columns.items():
        if column.role in wanted:
            usual = [] if column.role == "lead_time" else wanted[column.role]  # the user names that one
            wanted[column.role] = [name, *column.aliases, *usual]
    source = open_table(path, FileOptions(), {role: Column(aliases=names) for role, names in wanted.items()})
    headers = {role: header for role, names in wanted.items() if (header := _first(source.headers, names))}
    if (series and "series" not in headers) or not headers.keys() - {"series"}:
        raise InputError(
            f"{path.name} needs the column '{series}', and one such as 'stock', 'on order' or 'price'. "
            f"Its headers are {listed(source.headers)}."
        )
    cells = source.cells()
    table = pd.DataFrame({role: as_text(cells[header]) for role, header in headers.items()}, cells.index)
    for role in table.columns.intersection(_NUMBERS):
        table[role] = _numbers(cells[headers[role]], source.layout.decimal)
        words = cells.loc[table[role].isna(), headers[role]].dropna()
        if role in _COUNTED and len(words := words[~words.map(means_no_value).astype(bool)]):
            raise InputError(f"Row {words.index[0]} of {path.name}: {words.name} '{words.iloc[0]}' is not a number.")
    if (dated := _first(source.headers, ["date", "month", "as of", "日期"])) and series:
        counts = cells[dated].groupby(table["series"]).nunique()
        if counts.max() > 1:
            raise InputError(f"{path.name} lists '{counts.idxmax()}' for several dates. Keep the latest stock only.")
    return table.dropna(subset="series").set_index("series") if series else table


def _as_in_ledger(listed_ids: pd.Index, ids: pd.Index) -> pd.Index:
    """A spreadsheet drops an id's leading zeros, and people mix capitals."""

    def loosely(names: pd.Index) -> pd.Index:
        return names.astype("str").str.casefold().str.lstrip("0")

    own = pd.Series(ids, loosely(ids))
    matched = own[~own.index.duplicated(keep=False)].reindex(loosely(listed_ids))
    return listed_ids.where(matched.isna().to_numpy(), matched.to_numpy())


def _first(headers: list[str], names: list[str]) -> str | None:
    return next((header for name in names for header in filter(recogniser({name: Column()}), headers)), None)


def _numbers(cells: pd.Series, decimal: Decimal) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    numbers = {text: to_number(re.sub(_CURRENCY, "", text.strip()), decimal) for text in cells.dropna().unique()}
    return cells.map(numbers).astype(float)

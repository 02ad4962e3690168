"""Drafting the columns and the join of two tables, and saying what a workbook's other sheets hold."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from softgauge.drafting.links import Link, Sheet, find_link, same_headers
from softgauge.drafting.roles import Entries, column_entries, named
from softgauge.drafting.traps import without_traps
from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError, listed
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source, Tables, sheet_tables


@dataclass(frozen=True)
class JoinDraft:
    """`lab_options` say how to read the laboratory's table."""

    columns: Entries
    targets: Entries
    join: dict[str, Any]
    lab_options: FileOptions
    remarks: list[str]


def draft_join(tables: Tables, roles: Mapping[str, str], options: FileOptions) -> JoinDraft:
    """DATA is the laboratory's table, unless the other is called 'lab'. `roles` are those that the user gave."""
    [role] = tables.others
    inputs, targets = ("process", role) if role == "lab" else (role, "lab")
    zone = FileOptions(timezone=options.timezone)
    lab_options, other_options = (zone, options) if role == "lab" else (options, FileOptions())
    wanted = {name: Column() for name, given in roles.items() if given == "target"}
    time = {name: Column(role="time") for name, given in roles.items() if given == "time"}
    source = tables.open(lab_options, wanted | time, targets)
    refuse_missing(wanted, wanted, match_headers(source.headers, wanted), source.headers, source.name)
    lab = _sheet(source, roles)
    sources = _other_tables(tables, other_options.over(zone), inputs, source, time)
    other, link = _best_linked(lab, [_sheet(source, roles) for source in sources])
    headers, given = list(lab.entries | other.entries), dict.fromkeys(roles, Column())
    found = match_headers(list(lab.entries), given) | match_headers(list(other.entries), given)
    refuse_missing(roles, given, found, headers, f"Each of {lab.title} and {other.title}")
    if (source.path and source.path == other.source.path) or len(sources) > 1:  # else the columns tell the sheet
        other_options = FileOptions(sheet=other.source.layout.sheet).over(other_options)
    join = link.join | {"inputs": inputs, "targets": targets}
    join |= {"file": file} if (file := other_options.model_dump(exclude_none=True)) else {}
    entries, remarks = _entries(lab, other, link)
    remarks.insert(0, f"The inputs come from {other.title}, joined by {link.words}.{link.doubt}")
    return JoinDraft(entries, _targets(lab), join, lab_options, remarks)


def other_sheets(lab: Sheet, options: FileOptions) -> list[str]:
    """A sentence for each further table of a workbook, with how to join it."""
    source = lab.source
    if not (source.path and source.layout.sheet):
        return []
    sentences = []
    for name, table in sheet_tables(source.path, options).items():
        if name != source.layout.sheet:
            how = "It shares no key, time or position with this one."
            with suppress(InputError):
                if link := find_link(lab, _sheet(table, {})):
                    how = f'To join it by {link.words}, add --with process="{source.path}".'
            sentences.append(f"The sheet '{name}' is not used. It holds {listed(table.headers)}. {how}")
    if sentences:
        sentences.append(
            f"The inputs all stand beside the target on the sheet '{source.layout.sheet}'. "
            "Any that is measured with it is not known when a prediction is needed."
        )
    return sentences


def _sheet(source: Source, roles: Mapping[str, str]) -> Sheet:
    cells, headers = source.cells(), match_headers(source.headers, dict.fromkeys(roles, Column()))
    given = {header: roles[name] for name, header in headers.items()}
    entries = column_entries(cells, source, given)
    marked = {header: entries[header] | {"role": "target"} for header, role in given.items() if role == "target"}
    return Sheet(source, cells, entries | marked)


def _other_tables(
    tables: Tables, options: FileOptions, role: str, lab: Source, hoped_for: Mapping[str, Column]
) -> list[Source]:
    path = tables.others.get(role, getattr(tables, "data", None)) if lab.path else None
    sheets = sheet_tables(path, options) if path and not options.sheet else {}
    sources = list(sheets.values()) or [tables.open(options, hoped_for, role)]
    if path and lab.path and lab.path.samefile(path):
        sources = [source for source in sources if source.layout.sheet != lab.layout.sheet]
    if not sources:
        raise InputError(f"{lab.name} has no second table, so it would be joined to itself. Leave out --with.")
    return sources


def _best_linked(lab: Sheet, others: list[Sheet]) -> tuple[Sheet, Link]:
    """Of a workbook's sheets, the largest that can be joined."""
    for other in sorted(others, key=lambda sheet: -sheet.cells.size):
        if link := find_link(lab, other):
            return other, link
    raise InputError(
        f"No key, time or position ties {lab.title} ({listed(lab.entries)}) to {others[0].title} "
        f"({listed(others[0].entries)}). A key needs one row for each of its values in the second table. "
        "A time of plain numbers needs --time."
    )


def _entries(lab: Sheet, other: Sheet, link: Link) -> tuple[Entries, list[str]]:
    shared: Entries = {}
    for (own, theirs), part in link.shared.items():
        kind = {"type": "number"} if part == "time" and lab.entries[own].get("type") else {}
        shared[own] = {"role": part} | kind | ({"aliases": [theirs]} if theirs != own else {})
    alike, by = same_headers(lab, other), link.join["by"]
    targets = _targets(lab)
    repeated = [alike[name] for name in targets if name in alike]
    taken = {*repeated, *(theirs for _, theirs in link.shared), *shared, *link.further}
    inputs = {name: entry for name, entry in other.entries.items() if name not in taken}
    inputs, remarks = without_traps(inputs, {}, other.cells, other.source, is_ordered=by != "key" or _is_timed(lab))
    if by != "key":  # many of its rows go with one result, so none of its labels names that
        inputs = {name: {"role": "ignore"} if entry.get("role") else entry for name, entry in inputs.items()}
    entries, measured = shared | link.further | inputs, []
    for name, entry in lab.entries.items():
        if name in entries or name in targets or alike.get(name) in inputs:
            continue
        role = entry.get("role")
        measured += [] if role else [name]
        is_label = role in ("id", "reported") or (role in ("time", "group") and not named(entries, role))
        entries[name] = entry | ({"optional": True} if role == "id" else {}) if is_label else {"role": "ignore"}
    if measured:
        remarks.append(
            f"Ignored, since they come from the laboratory with the target: {listed(measured)}. "
            'For one that is known beforehand, remove role = "ignore" in the recipe.'
        )
    if repeated:
        remarks.append(f"{listed(repeated)} of {other.title} is no input, since it has the target's name.")
    return entries, remarks


def _targets(lab: Sheet) -> Entries:
    marked = {name: entry for name, entry in lab.entries.items() if entry.get("role") == "target"}
    return {name: {key: value for key, value in entry.items() if key != "role"} for name, entry in marked.items()}


def _is_timed(sheet: Sheet) -> bool:
    return bool(named(sheet.entries, "time") or named(sheet.entries, "group"))

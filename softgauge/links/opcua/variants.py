"""A figure or a text in a node's own data type."""

import math
from datetime import datetime
from typing import Any

import numpy as np
from asyncua import ua

Kind = ua.VariantType

STATUSES = ("good", "uncertain", "bad")
FLOATS = (Kind.Float, Kind.Double)
_WHOLE = {
    getattr(Kind, f"{sign}Int{bits}"): np.iinfo(f"{sign}int{bits}".lower())
    for sign in ("", "U")
    for bits in (16, 32, 64)
}
_WHOLE |= {Kind.SByte: np.iinfo("int8"), Kind.Byte: np.iinfo("uint8")}
NUMBERS = (*FLOATS, *_WHOLE)
NATURAL = {float: Kind.Double, int: Kind.Int32, bool: Kind.Boolean, str: Kind.String, datetime: Kind.DateTime}


def can_hold(kind: Kind, held: type) -> bool:
    others = NUMBERS if held in (float, int, bool) else ()
    return kind in (NATURAL[held], Kind.String, Kind.LocalizedText, *others)


def variant(value: Any, kind: Kind) -> ua.Variant:
    """A blank is NaN or an empty text. It is null in other types, and so is a number that does not fit."""
    if kind in (Kind.String, Kind.LocalizedText):
        text = "" if value is None else str(value)
        return ua.Variant(text if kind == Kind.String else ua.LocalizedText(text), kind)
    if isinstance(value, str):  # a status, for a node that holds no text
        value = value == "good" if kind == Kind.Boolean else STATUSES.index(value)
    if kind in FLOATS:
        return ua.Variant(math.nan if value is None else float(value), kind)
    if value is None or (kind in _WHOLE and not _WHOLE[kind].min <= value <= _WHOLE[kind].max):
        return ua.Variant()
    return ua.Variant(round(value) if kind in _WHOLE else bool(value) if kind == Kind.Boolean else value, kind)


def next_beat(beat: int, kind: Kind) -> int:
    """A Float counts exactly up to 2**24."""
    top = _WHOLE[kind].max if kind in _WHOLE else 1 if kind == Kind.Boolean else 2**24
    return beat + 1 if 0 <= beat < top else 0

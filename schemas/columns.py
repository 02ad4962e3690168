"""What a recipe can say about one column, and about the file that holds it."""

import math
import re
from datetime import timedelta, timezone, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from softgauge.schemas.errors import did_you_mean

OrderingRole = Literal["lead_time", "stock", "on_order", "price", "description", "criticality", "fleet"]
Role = Literal["input", "id", "time", "reported", "group", "series", "x", "y", OrderingRole, "ignore"]
ColumnType = Literal["number", "text", "date"]
DateOrder = Literal["day-first", "month-first", "year-first"]
Sign = Literal["positive", "negative"]
Share = Annotated[float, Field(gt=0, lt=1)]
Span = NonNegativeFloat | tuple[NonNegativeFloat, NonNegativeFloat]  # fixed, or between bounds

PLACING_ROLES = ("time", "group", "series", "x", "y")
LABEL_ROLES = ("id", "reported", *PLACING_ROLES)
_TYPE_OF_ROLE = dict.fromkeys(("id", "group", "series", "description", "criticality", "ignore"), "text")
_TYPE_OF_ROLE |= dict.fromkeys(("time", "reported"), "date")


def is_outside(values: Any, low: Any, high: Any) -> Any:
    """The one range check, for a column or for all at once. A gap is not outside."""
    return (values < low) | (values > high)


def _bounds(span: Span | None) -> tuple[float, float]:
    return (0, math.inf) if span is None else span if isinstance(span, tuple) else (span, span)


class Section(BaseModel):
    """A table in a TOML file, which refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            hints = (f"Unknown key '{key}'.{did_you_mean(key, cls.model_fields)}" for key in unknown)
            raise ValueError(" ".join(hints))
        return given


def zone_named(name: str) -> tzinfo:
    """A zone such as Europe/Berlin, or a fixed offset such as +08:00."""
    if found := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", name):
        return timezone(int(f"{found[1]}1") * timedelta(hours=int(found[2]), minutes=int(found[3] or 0)))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, sorted(available_timezones())) or " Give one such as Europe/Berlin or +08:00."
        raise ValueError(f"'{name}' is no time zone.{hint}") from None


class FileOptions(Section):
    """How to read a file. What is left out is found from the file itself."""

    sheet: str | None = None
    header_row: Annotated[int, Field(ge=0, le=100)] | None = None
    encoding: str | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    timezone: str | None = None

    @model_validator(mode="after")
    def _zone_exists(self) -> Self:
        if self.timezone is not None:
            zone_named(self.timezone)
        return self

    def over(self, other: Self) -> Self:
        """These options, with the other's wherever these say nothing."""
        return other.model_copy(update=self.model_dump(exclude_none=True))


class Column(Section):
    role: Role = "input"
    type: ColumnType = "number"
    unit: str = ""
    aliases: list[str] = []
    range: tuple[float, float] = (-math.inf, math.inf)
    missing: list[float | str] = []
    optional: bool = False
    known: str | None = None
    keep: bool = False
    delay: Span | None = None
    window: Span | None = None
    gain: Sign | dict[str, Sign] | None = None  # for all targets, or by target

    @model_validator(mode="before")
    @classmethod
    def _type_follows_role(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {"type": _TYPE_OF_ROLE.get(str(given.get("role")), "number")} | given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.range[0] <= self.range[1]:
            raise ValueError(f"range must go from low to high, not {list(self.range)}.")
        if any(low > high for low, high in (self.delays, self.windows)):
            raise ValueError("The bounds of a delay or a window must go from low to high.")
        if self.type == "date" and self.role == "input":
            raise ValueError("A date cannot be an input. Give it the role 'time' or 'id'.")
        if self.gain and (self.role, self.type) != ("input", "number"):
            raise ValueError("Only a number input can have a gain.")
        return self

    def sign_for(self, target: str) -> int:
        """1 or -1 if the sign of its gain is stated, and else 0."""
        sign = self.gain.get(target) if isinstance(self.gain, dict) else self.gain
        return {"positive": 1, "negative": -1, None: 0}[sign]

    @property
    def delays(self) -> tuple[float, float]:
        return _bounds(self.delay)

    @property
    def windows(self) -> tuple[float, float]:
        return _bounds(self.window)

    def also_called(self, alias: str) -> Self:
        return self.model_copy(update={"aliases": list(dict.fromkeys([*self.aliases, alias]))})

    def is_impossible(self, values: Any) -> Any:
        return is_outside(values, *self.range)

    @property
    def out_of_range(self) -> str:
        """What to call a value that breaks the range."""
        low, high = self.range
        limits = f"below {low:g}" if math.isinf(high) else f"outside {low:g} to {high:g}"
        return f"{limits} {self.unit}".strip()


class Chance(Section):
    """An event whose probability `predict` adds: the target falls below or above a number or a column."""

    name: str
    below: float | str | None = None
    above: float | str | None = None

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if (self.below is None) == (self.above is None):
            raise ValueError("Give either 'below' or 'above'.")
        return self

    @property
    def threshold(self) -> float | str:
        return next(side for side in (self.below, self.above) if side is not None)


class Target(Column):
    type: Literal["number"] = "number"
    predicted: str | None = None
    reference: str | None = None
    tolerance: list[PositiveFloat] = []
    control_limits: tuple[float, float] | None = None
    chance: Chance | None = None
    trend: tuple[str, str] | None = None
    filled: Literal["held", "interpolated", "no"] | None = None

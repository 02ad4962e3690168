"""The recipe: all that softgauge needs to know about one prediction problem."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from softgauge.schemas.columns import LABEL_ROLES, PLACING_ROLES, Column, FileOptions, Role, Section, Share, Target
from softgauge.schemas.errors import did_you_mean, listed
from softgauge.schemas.method import Candidate, Demand, Demo, Join, Lags, Metric, Monitor, Published, Split
from softgauge.schemas.windows import file_name

_BREAKS = {"<=": operator.gt, "<": operator.ge}


class Comparison(NamedTuple):
    """A check across two columns, such as `min_width <= max_width`."""

    text: str
    smaller: str
    larger: str
    is_broken: Callable[[Any, Any], Any]  # by the two columns' values; never by a gap

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"(.+?)\s*([<>]=?)\s*(.+)", text.strip())):
            raise ValueError(f"The check '{text}' must compare two columns, as in 'a <= b'.")
        left, sign, right = found.groups()
        smaller, larger = (left, right) if "<" in sign else (right, left)
        return cls(text, smaller, larger, _BREAKS[sign.replace(">", "<")])


class Recipe(Section):
    format: Literal[1]
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80), AfterValidator(file_name)]
    title: str = ""
    seed: NonNegativeInt = 0
    coverage: Share = 0.9
    max_rejected: Annotated[float, Field(ge=0, le=1)] = 0.2
    other_columns: Literal["ignore", "input"] = "ignore"
    stages: list[str] = []
    checks: list[str] = []
    metrics: list[Metric] = ["rmse", "mae", "r2"]
    file: FileOptions = FileOptions()
    targets: Annotated[dict[str, Target], Field(min_length=1)]
    columns: dict[str, Column] = {}
    join: Join | None = None
    lags: Lags | None = None
    demand: Demand | None = None
    split: Split = Split()
    candidates: dict[str, Candidate]
    published: Published | None = None
    demo: Demo | None = None
    monitor: Monitor = Monitor()

    @cached_property
    def declared(self) -> dict[str, Column]:
        """Every column that is read, targets included."""
        return {name: c for name, c in (self.columns | self.targets).items() if c.role != "ignore"}

    @cached_property
    def inputs(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.role == "input"]

    @cached_property
    def number_inputs(self) -> list[str]:
        return [name for name in self.inputs if self.columns[name].type == "number"]

    @cached_property
    def labels(self) -> list[str]:
        """The columns that say which row this is."""
        return [name for name, column in self.columns.items() if column.role in LABEL_ROLES]

    @cached_property
    def times(self) -> list[str]:
        """The columns that say when a sample was taken, and when it was reported."""
        return [name for name, column in self.columns.items() if column.role in ("time", "reported")]

    @cached_property
    def position(self) -> list[str]:
        """The x and y columns, if there are any."""
        return [name for role in ("x", "y") for name, column in self.columns.items() if column.role == role]

    @cached_property
    def placing(self) -> list[str]:
        """The labels that a row cannot do without."""
        return [name for name, column in self.columns.items() if column.role in PLACING_ROLES]

    @property
    def join_keys(self) -> list[str]:
        """The columns that the two tables of a join share."""
        by = self.join and self.join.by
        name = self.join.key if self.join and by == "key" else self.named("time")
        return self.position if by == "position" else [name] if name else []

    @property
    def timeline(self) -> str | None:
        """The column whose values each have a history of their own."""
        return self.named("series") or self.named("group")

    @property
    def result_delay(self) -> float | None:
        return self.lags.result_delay if self.lags else None

    @property
    def is_replayed(self) -> bool:
        """Whether any candidate follows the plant through time."""
        return any(candidate.is_replayed for candidate in self.candidates.values())

    @property
    def comparisons(self) -> list[Comparison]:
        return [Comparison.parse(text) for text in self.checks]

    def named(self, role: Role) -> str | None:
        """The column that has a role, if there is one."""
        return next((name for name, column in self.columns.items() if column.role == role), None)

    def is_known(self, name: str, target: str) -> bool:
        """Whether a column has its value by the time that the target is predicted."""
        known, predicted = self.columns[name].known, self.targets[target].predicted
        return not (known and predicted) or self.stages.index(known) <= self.stages.index(predicted)

    def changed(self, **changes: Any) -> Self:
        """A copy without the cached properties, which `model_copy` would carry over."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_construct(**fields | changes)

    def with_columns(self, columns: Mapping[str, Column], **changes: Any) -> Self:
        """The recipe with just these columns, and the checks and the join that they allow."""
        there = columns.keys() | changes.get("targets", self.targets).keys()
        checks = [c.text for c in self.comparisons if {c.smaller, c.larger} <= there]
        join = self.join if set(self.join_keys) <= there else None
        return self.changed(**{"columns": dict(columns), "checks": checks, "join": join} | changes)

    def for_demo(self) -> Self:
        if not self.demo:
            return self
        most = self.demo.max_rows
        capped = {
            name: c if c.is_naive or c.is_replayed else c.model_copy(update={"max_rows": min(most, c.max_rows or most)})
            for name, c in self.candidates.items()
        }
        return self.changed(candidates=capped)

    def problems(self) -> str:
        """Where its parts do not fit together."""
        return " ".join([*self._unknown_names(), *self._missing_parts()] or [*self._late_references()])

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if problems := self.problems():
            raise ValueError(problems)
        return self

    def _unknown_names(self) -> Iterator[str]:
        numbers = [name for name, column in self.declared.items() if column.type == "number"]
        used: list[object] = [name for c in self.comparisons for name in (c.smaller, c.larger)]
        used += [name for _, name in self._references()]
        for name in used:
            if isinstance(name, str) and name not in numbers:
                yield f"'{name}' is not a number column of this recipe.{did_you_mean(name, numbers)}"
        stages = [c.known for c in self.columns.values()] + [t.predicted for t in self.targets.values()]
        for stage in dict.fromkeys(stages):
            if stage and stage not in self.stages:
                yield f"'{stage}' is not among the stages.{did_you_mean(stage, self.stages)}"
        for name in {name for c in self.columns.values() if isinstance(c.gain, dict) for name in c.gain}:
            if name not in self.targets:
                yield f"A gain is stated for '{name}', which is no target.{did_you_mean(name, self.targets)}"
        if both := self.columns.keys() & self.targets.keys():
            yield f"{listed(sorted(both))} cannot be both a column and a target."

    def _references(self) -> Iterator[tuple[str, str]]:
        for target, spec in self.targets.items():
            for name in (spec.reference, spec.chance and spec.chance.threshold):
                if isinstance(name, str):
                    yield target, name

    def _naming(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.role in ("id", "group")]

    def _late_references(self) -> Iterator[str]:
        for target, name in self._references():
            if name not in self.inputs or not self.is_known(name, target):
                yield f"'{name}' must be an input that is known when '{target}' is predicted."

    def _missing_parts(self) -> Iterator[str]:
        roles = [column.role for column in self.columns.values()]
        models = {candidate.model for candidate in self.candidates.values()}
        has_position, joined_by = "x" in roles and "y" in roles, self.join and self.join.by
        if repeated := {r for r in roles if roles.count(r) > 1} - {"input", "id", "ignore"}:
            yield f"Only one column may have the role {listed(sorted(repeated))}."
        if not any(candidate.is_naive for candidate in self.candidates.values()):
            yield 'The candidates need a naive rule to be judged against, such as model = "mean".'
        picks_groups = any(candidate.pick_groups for candidate in self.candidates.values())
        if (self.split.kind == "group" or picks_groups) and "group" not in roles:
            yield "Splitting or picking by group needs a column with the role 'group'."
        if (self.lags or self.demand) and self.split.kind != "time":
            yield "Lags and demand need a split of the kind 'time'."
        if (self.demand or joined_by == "time") and "time" not in roles:
            yield "Demand, and a join by time, need a column with the role 'time'."
        if self.join and joined_by == "key" and (self.demand or self.join.key not in self._naming()):
            yield "A join by key needs a `key` that is a column with the role 'id' or 'group', and no [demand]."
        if ("spatial" in models or joined_by == "position") and not has_position:
            yield "The rule 'spatial', and a join by position, need columns with the roles 'x' and 'y'."
        if not self.lags and ("previous" in models or any(t.trend for t in self.targets.values())):
            yield "The rule 'previous', and a trend, need a [lags] section."
        if self.is_replayed and not (self.lags and (self.inputs or self.other_columns == "input")):
            yield "The models 'tracker' and 'pls-bias' need inputs and a [lags] section."
        if "reported" in roles and not (self.lags and "time" in roles):
            yield "A column with the role 'reported' needs one with the role 'time', and a [lags] section."
        if "latest" in models and self.split.kind != "time":
            yield "The rule 'latest' needs a split of the kind 'time'."
        if not self.demand and models & {"series-mean", "rate", "croston", "sba", "tsb"}:
            yield "The intermittent-demand rules need a [demand] section."
        if not (self.lags or self.demand) and not all(candidate.levels for candidate in self.candidates.values()):
            yield "levels = false leaves nothing to learn from without a [lags] section."
        if "previous" in models and any(target.reference for target in self.targets.values()):
            yield "The rule 'previous' cannot go with a reference."
        if self.demand and any(column.gain for column in self.columns.values()):
            yield "A demand recipe cannot state a gain."
        if self.demand and (len(self.targets) > 1 or self.lags):
            yield "A demand recipe has one target and no [lags]."

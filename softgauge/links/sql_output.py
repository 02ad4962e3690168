"""Estimates into a table of a database, each once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from softgauge.links.contract import Estimate
from softgauge.links.database import Database, schema_and_name
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.links import SqlLink

_TYPES: dict[type, Any] = {float: sa.Double, str: sa.UnicodeText, bool: sa.Boolean, int: sa.Integer}
_TYPES[datetime] = sa.DateTime
_OPTIONAL = ("version", "utc")
_OURS = ("in_domain", *_OPTIONAL)


class SqlOutput:
    def __init__(self, link: SqlLink, columns: Mapping[str, type]) -> None:
        if not link.table:
            raise InputError("Estimates go into a 'table', not into a 'query'.")
        self._time = next(iter(columns))
        self._database = Database(link.sql, writes=True)
        try:
            with self._database.connected() as connection:
                found, own = _prepared(connection, link.table, columns)
                connection.commit()
        except BaseException:
            self.close()
            raise
        self._key = "utc" if "utc" in own else self._time
        self._names = list(own)
        self._zoned = {
            name for name in own if name in ("utc", self._time) and getattr(own[name].type, "timezone", False)
        }
        self._flags = {name for name in own if columns[name] is bool and not isinstance(own[name].type, sa.Boolean)}
        typed = {name: sa.column(own[name].name, _TYPES[int if name in self._flags else columns[name]]) for name in own}
        table, key = sa.table(found.name, *typed.values(), schema=found.schema), typed[self._key]
        self._insert = table.insert().values({c: sa.bindparam(f"cell_{at}") for at, c in enumerate(typed.values())})
        self._kept = sa.select(key).where(key.between(sa.bindparam("low"), sa.bindparam("high")))
        self._may_repeat = self._key not in ("utc", *self._zoned) and not _is_unique(found, own[self._key])
        self._latest = datetime.min, datetime.min  # the latest time on the plant's clock, and its instant

    def append(self, estimates: Sequence[Estimate]) -> None:
        if not estimates:
            return
        keys = [self._cell(estimate, self._key) for estimate in estimates]
        with self._database.connected() as connection:
            kept = Counter(connection.scalars(self._kept, {"low": min(keys), "high": max(keys)}))
            kept = Counter({key.astimezone(UTC) if key.tzinfo else key: count for key, count in kept.items()})
            rows = []
            for key, estimate in zip(keys, estimates, strict=True):
                if kept[key] < self._passes(estimate):
                    kept[key] += 1
                    rows.append({f"cell_{at}": self._cell(estimate, name) for at, name in enumerate(self._names)})
            if rows:
                connection.execute(self._insert, rows)
                connection.commit()

    def show(self, present: Estimate | None, is_stale: bool) -> None:
        pass

    def close(self) -> None:
        self._database.close()

    def _cell(self, estimate: Estimate, name: str) -> Any:
        if name in self._zoned:
            return estimate["utc"].replace(tzinfo=UTC)
        return int(estimate[name]) if name in self._flags and estimate[name] is not None else estimate[name]

    def _passes(self, estimate: Estimate) -> int:
        """A table without `utc` has each time twice when the clocks go back."""
        wall, instant = estimate[self._time], estimate["utc"]
        if wall > self._latest[0]:
            self._latest = wall, instant
        return 2 if self._may_repeat and instant > self._latest[1] else 1


def _prepared(connection: sa.Connection, table: str, columns: Mapping[str, type]) -> tuple[sa.Table, dict[str, Any]]:
    """The table, made or widened if need be, and its column for each of ours."""
    schema, name = schema_and_name(table)
    dialect = connection.dialect
    ours = {key: sa.Column(key, _TYPES[kind], unique=key == "utc") for key, kind in columns.items()}
    sa.Table(name, sa.MetaData(), *ours.values(), schema=schema).create(connection, checkfirst=True)
    found = sa.Table(name, sa.MetaData(), schema=schema, autoload_with=connection, resolve_fks=False)

    def folded(header: str) -> str:  # PostgreSQL cuts long names short
        return header.encode()[: dialect.max_identifier_length].decode(errors="ignore").casefold()

    present = {folded(column.name): column for column in found.columns}
    own = {key: present[folded(key)] for key in columns if folded(key) in present}
    if missing := [key for key in columns if key not in (*own, *_OPTIONAL)]:
        if any(key not in own for key in (next(iter(columns)), *_OURS) if key in columns):
            raise InputError(
                f"The table '{table}' has no column {listed(missing)}, so it is not one for these estimates. "
                "Add them, or name a table that is not there yet."
            )
        target = dialect.identifier_preparer.format_table(found)
        for key in missing:
            column = sa.schema.CreateColumn(ours[key]).compile(dialect=dialect)
            connection.exec_driver_sql(f"ALTER TABLE {target} ADD {column}", {} if not dialect.positional else ())
    return found, ours | own if missing else own


def _is_unique(table: sa.Table, column: sa.Column) -> bool:
    keys: list[Any] = [index for index in table.indexes if index.unique]
    keys += [key for key in table.constraints if isinstance(key, sa.UniqueConstraint | sa.PrimaryKeyConstraint)]
    return any(key.columns.keys() == [column.name] for key in keys)

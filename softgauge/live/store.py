"""All that one live sensor keeps, in one SQLite file. Times are microseconds since 1970 in UTC."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from softgauge.links.contract import BATCH_ROWS, Batch
from softgauge.schemas.errors import InputError
from softgauge.workspace import Workspace

FORMAT = 1
EVER = -(2**62)
_TABLES = f"""
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS readings (utc INTEGER PRIMARY KEY, cells TEXT);
    CREATE TABLE IF NOT EXISTS estimates (utc INTEGER PRIMARY KEY, made INTEGER, cells TEXT);
    CREATE TABLE IF NOT EXISTS results (
        sampled INTEGER, target TEXT, repeat INTEGER, is_entered INTEGER, value, reported INTEGER,
        arrived INTEGER, changed INTEGER, PRIMARY KEY (sampled, target, repeat, is_entered)
    );
    CREATE TABLE IF NOT EXISTS checkpoints (period INTEGER PRIMARY KEY, utc INTEGER, model TEXT, content BLOB);
    CREATE TABLE IF NOT EXISTS alarms (id TEXT PRIMARY KEY, raised INTEGER, text TEXT, is_sent INTEGER DEFAULT 0);
    PRAGMA user_version = {FORMAT};
"""


class Result(NamedTuple):
    """`repeat` counts a target's results of one sampling time. A `value` of None withdraws it."""

    sampled: int
    target: str
    repeat: int
    value: float | str | None
    reported: int | None


def now() -> int:
    return time.time_ns() // 1000


def job_stores() -> dict[str, Path]:
    """By job, the store of each that has run in this workspace."""
    return {path.stem: path for path in sorted(Workspace().folder("live").glob("*.db"))}


class Store:
    """Several processes may read it and enter results. Only the one that holds the job's lock adds readings."""

    def __init__(self, path: Path) -> None:
        self.path, self._own_changes = path, 0
        self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64;")
        if (found := self._one("PRAGMA user_version")) > FORMAT:
            raise InputError(f"{path} has format {found}, and this softgauge reads {FORMAT}. Upgrade it.")
        if not found:
            self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def fact(self, name: str, default: Any = None) -> Any:
        text = self._one("SELECT value FROM facts WHERE name = ?", name)
        return default if text is None else json.loads(text)

    def note(self, facts: Mapping[str, Any]) -> None:
        self._write("REPLACE INTO facts VALUES (?, ?)", ((name, json.dumps(value)) for name, value in facts.items()))

    # Readings and their estimates

    @property
    def last(self) -> int:
        return self._one("SELECT coalesce(max(utc), ?) FROM readings", EVER)

    def add(self, times: Sequence[int], cells: Mapping[str, Sequence], estimates: Mapping[int, Mapping]) -> None:
        """Both or neither, which is why no estimate is lost or made twice. Readings join any of their time."""
        rows = (_text(dict(zip(cells, row, strict=True))) for row in zip(*cells.values(), strict=True))
        with self._db:
            self._db.executemany(
                "INSERT INTO readings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET cells = json_patch(cells, ?2)",
                zip(times, rows, strict=True),
            )
            made = now()
            answers = ((utc, made, _text(estimate)) for utc, estimate in estimates.items())
            self._db.executemany("INSERT INTO estimates VALUES (?, ?, ?)", answers)

    def readings(self, after: int, names: Sequence[str]) -> Iterator[Batch]:
        query = "SELECT utc, cells FROM readings WHERE utc > ? ORDER BY utc LIMIT ?"
        while found := self._db.execute(query, (after, BATCH_ROWS)).fetchall():
            after, rows = found[-1][0], [from_json(text) for _, text in found]
            times = np.array([utc for utc, _ in found], "datetime64[us]")
            yield Batch(times, {name: [row.get(name) for row in rows] for name in names})

    def estimates(self, after: int, until: int = -EVER, most: int = -1) -> dict[int, dict[str, Any]]:
        query = "SELECT utc, cells FROM estimates WHERE utc > ? AND utc <= ? ORDER BY utc LIMIT ?"
        return {utc: from_json(text) for utc, text in self._db.execute(query, (after, until, most))}

    def latest(self, until: int = -EVER) -> tuple[int, int, dict[str, Any]] | None:
        """The last estimate up to a time, after its own time and that at which it was made."""
        query = "SELECT utc, made, cells FROM estimates WHERE utc <= ? ORDER BY utc DESC LIMIT 1"
        found = self._db.execute(query, [until]).fetchone()
        return found and (found[0], found[1], from_json(found[2]))

    # Results

    @property
    def revision(self) -> tuple[int, int]:
        """It changes whenever the results may have."""
        return self._one("PRAGMA data_version"), self._own_changes

    def put_results(self, results: Iterable[Result], is_entered: bool) -> None:
        """A correction keeps the time at which the result first arrived."""
        self._write(
            """INSERT INTO results VALUES (?1, ?2, ?3, ?6, ?4, ?5, ?7, ?7) ON CONFLICT DO UPDATE
            SET value = ?4, reported = ?5, changed = ?7 WHERE is_entered OR value IS NOT ?4 OR reported IS NOT ?5""",
            [(*result, is_entered, now()) for result in results],
        )
        self._own_changes += 1

    def results_read(self, after: int) -> set[Result]:
        """As the job's source last gave them."""
        query = "SELECT sampled, target, repeat, value, reported FROM results WHERE sampled > ? AND NOT is_entered"
        return set(map(Result._make, self._db.execute(f"{query} AND value IS NOT NULL", [after])))

    def results(self, after: int = EVER, earlier: int = 0) -> dict[Result, int]:
        """With when each arrived, and with some `earlier` ones. Of one read and one entered, the newer counts."""
        query = "SELECT min(sampled) - 1 FROM (SELECT sampled FROM results WHERE sampled <= ? ORDER BY 1 DESC LIMIT ?)"
        first = self._one(query, after, earlier)
        found = self._db.execute(
            """SELECT sampled, target, repeat, value, reported, arrived, max(changed) FROM results WHERE sampled > ?
            GROUP BY sampled, target, repeat ORDER BY sampled, repeat""",
            [after if first is None else first],
        )
        return {Result(*row[:5]): row[5] for row in found if row[3] is not None}

    # Checkpoints only save time. Without them, a course starts again from its model.

    def checkpoints(self, model: str) -> list[int]:
        """Their times, the latest first."""
        query = "SELECT utc FROM checkpoints WHERE model = ? ORDER BY period DESC"
        return [utc for (utc,) in self._db.execute(query, [model])]

    def checkpoint(self, utc: int) -> bytes:
        return self._one("SELECT content FROM checkpoints WHERE utc = ?", utc)

    def put_checkpoint(self, period: int, utc: int, model: str, content: bytes, kept: int) -> None:
        with self._db:
            self._db.execute("DELETE FROM checkpoints WHERE model != ? OR utc >= ?", (model, utc))
            self._db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", (period, utc, model, content))
            newest = "SELECT period FROM checkpoints ORDER BY period DESC LIMIT ?"
            self._db.execute(f"DELETE FROM checkpoints WHERE period NOT IN ({newest})", [kept])

    def drop_checkpoints(self, after: int = EVER) -> None:
        self._write("DELETE FROM checkpoints WHERE utc > ?", [[after]])

    # Alarms wait here until Prefect has them.

    def raise_alarm(self, text: str) -> None:
        self._write("INSERT INTO alarms (id, raised, text) VALUES (lower(hex(randomblob(16))), ?, ?)", [(now(), text)])

    def unsent_alarms(self) -> list[tuple[str, int, str]]:
        return self._db.execute("SELECT id, raised, text FROM alarms WHERE NOT is_sent ORDER BY raised").fetchall()

    def mark_sent(self, alarm: str) -> None:
        self._write("UPDATE alarms SET is_sent = 1 WHERE id = ?", [[alarm]])

    def forget(self, before: int, estimates_before: int) -> None:
        with self._db:
            for table, column in (("readings", "utc"), ("results", "sampled"), ("alarms", "raised")):
                self._db.execute(f"DELETE FROM {table} WHERE {column} < ?", [before])
            self._db.execute("DELETE FROM estimates WHERE utc < ?", [estimates_before])

    def _one(self, query: str, *parameters: Any) -> Any:
        found = self._db.execute(query, parameters).fetchone()
        return found and found[0]

    def _write(self, statement: str, rows: Iterable[Any]) -> None:
        with self._db:
            self._db.executemany(statement, rows)


def _text(cells: Mapping[str, Any]) -> str:
    return to_json(cells, inf_nan_mode="null", fallback=lambda cell: cell.item()).decode()

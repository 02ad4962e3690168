"""Connections to a database: few, shared by all links with one URL, and never waiting for ever."""

import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import sqlalchemy as sa

from softgauge.links.secrets import expanded, secret, without_secrets
from softgauge.schemas.errors import InputError
from softgauge.schemas.windows import sqlite_uri

_CONNECTIONS = 5
_CONNECT_SECONDS = 10
_STATEMENT_SECONDS = 60
_LIBPQ = {"connect_timeout": _CONNECT_SECONDS, "keepalives_idle": 20, "tcp_user_timeout": _STATEMENT_SECONDS * 1000}
_TIMEOUTS: dict[str, dict[str, int]] = {
    "pysqlite": {"timeout": _CONNECT_SECONDS},
    "psycopg2": _LIBPQ,
    "psycopg": _LIBPQ,
    "pymysql": dict.fromkeys(("read_timeout", "write_timeout"), _STATEMENT_SECONDS),
    "pymssql": {"login_timeout": _CONNECT_SECONDS, "timeout": _STATEMENT_SECONDS},
    "pyodbc": {"timeout": _CONNECT_SECONDS},
    "oracledb": {"tcp_connect_timeout": _CONNECT_SECONDS},
}
_PASSWORD = re.compile(r"^([\w+]+://[^:/]*:)(.*)@", re.DOTALL)

_engines: dict[tuple[sa.URL, bool], sa.Engine] = {}
_users: Counter[tuple[sa.URL, bool]] = Counter()
_lock = threading.Lock()


class Database:
    def __init__(self, address: str, writes: bool) -> None:
        url = _url(address)
        self.name = without_secrets(url.database or url.host or url.drivername)
        self._key, self._is_open = (url, writes), True
        with _lock:
            self.engine = _engines[self._key] = _engines.get(self._key) or _engine(url, writes)
            _users[self._key] += 1

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        """What is not committed in the block is rolled back."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise InputError(without_secrets(f"The database {self.name} failed: {cause}")) from None

    def rows(self, statement: sa.Select, **values: Any) -> list[Any]:
        with self.connected() as connection:
            return list(connection.execute(statement, values).all())

    def close(self) -> None:
        with _lock:
            _users[self._key] -= self._is_open
            self._is_open = False
            if not _users[self._key] and self._key in _engines:
                _engines.pop(self._key).dispose()


def schema_and_name(table: str) -> tuple[str | None, str]:
    schema, _, name = table.rpartition(".")
    return schema or None, name


def _url(address: str) -> sa.URL:
    """A password from a variable of its own is taken letter for letter. In a URL, %40 stands for @."""
    address = _PASSWORD.sub(lambda found: f"{found[1]}{quote(expanded(unquote(found[2])), safe='')}@", address)
    address = _PASSWORD.sub(lambda found: f"{found[1]}{quote(unquote(found[2]), safe='')}@", expanded(address))
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("'sql' must be a URL, such as postgresql://user@host/plant or sqlite:///plant.db.") from None
    for password in (url.password or "", *url.normalized_query.get("password", ())):
        secret(password)
    if url.drivername in ("postgres", "postgresql"):  # SQLAlchemy would take psycopg 3
        return url.set(drivername="postgresql+psycopg2")
    return url


def _engine(url: sa.URL, writes: bool) -> sa.Engine:
    is_sqlite, path = url.get_backend_name() == "sqlite", Path(url.database or "").absolute()
    if is_sqlite:
        if writes:
            path.parent.mkdir(parents=True, exist_ok=True)
        # With mode=ro, a reader could not get past the journal that a killed writer leaves.
        url = url.set(database=sqlite_uri(path)).update_query_dict({"uri": "true", "mode": "rwc" if writes else "rw"})
    try:
        timeouts = _TIMEOUTS.get(url.get_driver_name(), {})
        engine = sa.create_engine(
            url,
            connect_args={key: seconds for key, seconds in timeouts.items() if key not in url.query},
            poolclass=sa.QueuePool,
            pool_size=1 if is_sqlite and writes else _CONNECTIONS,  # SQLite has one writer at a time
            max_overflow=0,
            pool_timeout=_STATEMENT_SECONDS,
            pool_pre_ping=not is_sqlite,
            execution_options={"postgresql_readonly": not writes} if url.get_backend_name() == "postgresql" else {},
        )
    except sa.exc.NoSuchModuleError:
        raise InputError(f"'{url.drivername}' is no known database. Install its dialect for SQLAlchemy.") from None
    except ImportError as error:
        package = "softgauge[postgres]" if url.get_driver_name() == "psycopg2" else url.get_driver_name()
        raise InputError(f"The driver for {url.drivername} is missing ({error}): pip install '{package}'") from None
    if is_sqlite:
        _guard_sqlite(engine, path, writes)
    else:
        sa.event.listen(engine, "connect", lambda connection, _: _limit_statements(connection, engine.dialect))
    return engine


def _limit_statements(connection: Any, dialect: sa.Dialect) -> None:
    if dialect.name == "postgresql":
        connection.cursor().execute(f"SET statement_timeout = '{_STATEMENT_SECONDS}s'")
        connection.commit()
    elif dialect.driver == "pyodbc":
        connection.timeout = _STATEMENT_SECONDS
    elif dialect.driver == "oracledb":
        connection.call_timeout = _STATEMENT_SECONDS * 1000


def _guard_sqlite(engine: sa.Engine, path: Path, writes: bool) -> None:
    @sa.event.listens_for(engine, "connect")
    def opened(connection: Any, record: Any) -> None:
        connection.execute(f"PRAGMA query_only = {not writes}")
        record.info["file"] = path.stat().st_ino

    @sa.event.listens_for(engine, "checkout")
    def taken(connection: Any, record: Any, _: Any) -> None:
        if not path.exists() or path.stat().st_ino != record.info["file"]:
            raise sa.exc.DisconnectionError("The file has been replaced.")
        deadline = time.monotonic() + _STATEMENT_SECONDS
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 1_000_000)

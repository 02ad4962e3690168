"""Files that another program delivers: taking the newest, and never one that is still being written."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from softgauge.schemas.errors import InputError
from softgauge.tables.source import Files, file_digest

QUIET_SECONDS = 3
PATIENCE_SECONDS = 120
_ENDINGS = {".csv", ".tsv", ".txt", ".dat", ".xls", ".xlsx", ".xlsm", ".ods", ".las", ".parquet"}


def newest(files: Files) -> Files:
    """With each folder's newest table in its place."""
    return replace(files, data=_newest(files.data), others={role: _newest(p) for role, p in files.others.items()})


def arrived(files: Files) -> Files:
    """The newest files, once none has changed for a few seconds."""
    files = newest(files)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (age := min(seconds_quiet(path.stat().st_mtime) for path in files.paths)) < QUIET_SECONDS:
        if time.monotonic() > deadline:
            raise InputError(f"{files.data.name} is still being written after {PATIENCE_SECONDS} s.")
        time.sleep(QUIET_SECONDS - age)
    return files


@contextmanager
def unchanged(files: Files) -> Iterator[None]:
    def states() -> list[tuple[int, int]]:
        return [(path.stat().st_mtime_ns, path.stat().st_size) for path in files.paths if path.exists()]

    before = states()
    yield
    if states() != before:
        raise InputError(f"{files.data.name} changed while it was being read. Run again once it is complete.")


def fingerprint(files: Files, recipe: str) -> str:
    """Changes with the files' content, how they are read, and the recipe; not with names or dates."""
    parts = [*map(file_digest, files.paths), *files.others, files.options.model_dump_json(), recipe]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def seconds_quiet(changed: float) -> float:
    """A file server's clock may be ahead."""
    return abs(time.time() - changed)


def tables_in(path: Path) -> list[Path]:
    """A folder's tables, or the one file."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} is not there.")
    return [p for p in path.iterdir() if p.suffix.lower() in _ENDINGS and not p.name.startswith((".", "~$"))]


def _newest(path: Path) -> Path:
    if not (tables := tables_in(path)):
        raise InputError(f"The folder {path} holds no table.")
    return max(tables, key=lambda table: (table.stat().st_mtime_ns, table.name))

"""What Windows asks of paths and names."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import TypeVar
from urllib.parse import quote

from softgauge.schemas.errors import InputError

Names = TypeVar("Names", bound=Collection[str])

_DEVICE = r"(?i)(con|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\.|$)"
_SHARE = r"(?i)\\\\(?![?.]\\(?!UNC\\))"  # but not a local path in its long form, \\?\C:\


def local_home(home: Path) -> Path:
    """A mapped drive resolves to its share."""
    refuse_share(resolved := home.expanduser().resolve())
    return resolved


def refuse_share(home: PurePath) -> None:
    """SQLite's write-ahead log needs memory that all its users share, and a network cannot give that."""
    if re.match(_SHARE, str(home)):
        raise InputError(
            f"The workspace {home} is on a network share, where its databases could be damaged. "
            r"Set SOFTGAUGE_HOME to a local folder, such as C:\softgauge. Data and outputs may stay on the share."
        )


def sqlite_uri(path: PurePath) -> str:
    """`as_uri` would give a share's server as the host, which SQLite refuses."""
    return "file:///" + quote(os.fsencode(path.as_posix().removeprefix("/")))


def file_names(names: Names, platform: str = sys.platform) -> Names:
    """Jobs and models give their names to files. Other systems keep the names that they have always taken."""
    seen: dict[str, str] = {}
    for name in names if platform == "win32" else ():
        if re.match(_DEVICE, name) or name.endswith((".", " ")):
            raise ValueError(f"Windows cannot have a file named '{name}'. Choose another name.")
        if (twin := seen.setdefault(name.lower(), name)) != name:
            raise ValueError(f"Windows takes '{twin}' and '{name}' for one file. Rename one of them.")
    return names


def file_name(name: str) -> str:
    return file_names([name])[0]


def without_forbidden_signs(name: str) -> str:
    return re.sub(r'[<>:"/\\|?*]', "_", name)

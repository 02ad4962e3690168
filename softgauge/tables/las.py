"""Well logs in the LAS format."""

import re
from pathlib import Path

import pandas as pd

from softgauge.schemas.errors import InputError
from softgauge.tables.text import find_encoding, open_text


def is_las(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"(?i)(?:\xef\xbb\xbf)?(?:\s*#[^\r\n]*[\r\n])*\s*~V", file.read(20_000)))


def read_las(path: Path, encoding: str | None) -> tuple[pd.DataFrame, dict[str, str]]:
    """The curves, with the file's null value as gaps, and their units."""
    import lasio

    try:
        with open_text(path, encoding or find_encoding(path)) as file:
            log = lasio.read(file, mnemonic_case="preserve")
        curves = pd.DataFrame({curve.mnemonic: curve.data for curve in log.curves})
    except Exception as error:  # lasio raises errors of many kinds
        cause = str(error).strip().rpartition("\n")[2]
        raise InputError(f"{path.name} cannot be read as a LAS file: {cause}") from None
    if curves.empty:
        raise InputError(f"{path.name} has a header but no rows.")
    return curves, {curve.mnemonic: curve.unit for curve in log.curves}

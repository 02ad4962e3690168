"""What people type into a form, and what they are told when a file is wrong."""

import logging
import re
from pathlib import Path
from typing import Any

from softgauge.schemas.errors import InputError

_QUOTED = re.compile(r"""["'“‘](.*)["'”’]""", re.DOTALL)
_QUOTED_FILE = re.compile(rf"^([\w -]+=)\s*{_QUOTED.pattern}$")  # ROLE="FILE"
# A full stop within a quoted name ends no sentence.
_SENTENCE = re.compile(r"(?:(?<!\w)'[^'\n]*'(?!\w)|:\n|.)+?(?:[.?](?=\s+[^a-z\s]|\s*$)|(?=\n)|$)")
_CURE = re.compile(
    r"(Did you mean|Add|Ask|Check|Choose|Close|Convert|Correct|Declare|Draft|End|Export|Free|Give|If|Keep|Leave|Mend"
    r"|Move|Name|Promote|Remove|Rename|Restore|Run|Save|Say|See|Set|Split|Start|State|Swap|Train|Try|Use|Write)\b"
)
_USUAL_CURES = {
    "is not there|is neither a recipe": "Check the path, as the server sees it, and run again.",
    "holds no table": "Put a table there, or give a file's path.",
    "is empty|no rows|is not a table|cannot be (opened|read) as": "Export the table again as CSV or Excel.",
    "still being written": "Run again once it is complete.",
    "has no column": "Check that this is the right file, and that its headers are those of the recipe.",
    "": "Correct that, and run again.",
}


def as_meant(typed: Any) -> Any:
    """A path or a name without the blanks, line ends and quotes that come with pasting it."""
    if not isinstance(typed, str | Path):
        return typed
    text = str(typed).strip()
    text = quoted[1].strip() if (quoted := _QUOTED.fullmatch(text)) else text
    if isinstance(typed, str):
        return _QUOTED_FILE.sub(r"\1\2", text)
    return Path(text) if text and not typed.exists() else typed


def is_refusal(error: BaseException | None) -> bool:
    """An `OSError` counts if it names a file, or has been put into words, as that of a full disk is."""
    if isinstance(error, OSError):
        return bool(error.filename) or (type(error) is OSError and error.errno is None)
    return isinstance(error, InputError)


def advice(error: BaseException) -> str:
    """One sentence on the fault, and one on what to do."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be used ({error.strerror}). Check the path, and who may read or write there."
    fault, *rest = [" ".join(found.split()) for found in _SENTENCE.findall(str(error)) if found.strip()] or ["Refused"]
    cure = next(filter(_CURE.match, rest), "") or next(c for sign, c in _USUAL_CURES.items() if re.search(sign, fault))
    if detail := next((text for text in rest if not _CURE.match(text)), ""):
        fault = f"{fault.rstrip('.')}; {re.sub(r'^(The|Its?|An?|They) ', lambda word: word[0].lower(), detail)}"
    return " ".join(text if text.endswith((".", "?")) else f"{text}." for text in (fault, cure))


def _is_no_refusal(record: logging.LogRecord) -> bool:
    return not (record.exc_info and is_refusal(record.exc_info[1]))


# Prefect would log a refusal's traceback for the task, for the flow and for the process.
for _logger in ("prefect.task_runs", "prefect.flow_runs"):
    logging.getLogger(_logger).addFilter(_is_no_refusal)

"""Loading recipes and other TOML files, with errors that point at the key."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from softgauge.schemas.columns import Section
from softgauge.schemas.errors import InputError, did_you_mean
from softgauge.schemas.recipe import Recipe

S = TypeVar("S", bound=Section)

# The keys of a jobs file that hold a path, or a name such as PLANT\tom. Others, as `separator`, need their escapes.
_PATH_KEYS = r"recipe|data|output|retrain_on|stock|plan|folder|sql|user|\w*certificate|private_key|joined\W+[\w-]+"
_PATH = re.compile(rf"""(\b(?:{_PATH_KEYS})["']?\s*=\s*("{{3}}|"))([^"\n]*)(?=\2\s*(?:[,}}#]|$))""", re.MULTILINE)
_ESCAPED = re.compile(r"(?:[^\\]|\\\\|(?<!:)\\u[0-9a-fA-F]{4})*")

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}


def recipe_path(name_or_path: str | Path) -> Path:
    path = BUILT_IN.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        hint = did_you_mean(str(name_or_path), BUILT_IN) or f" The built-in ones are {', '.join(BUILT_IN)}."
        raise InputError(f"'{name_or_path}' is neither a recipe file nor a built-in recipe.{hint}")
    return path


def load_recipe(name_or_path: str | Path) -> Recipe:
    return load_toml(recipe_path(name_or_path), Recipe)


def recipe_text(name_or_path: str | Path) -> str:
    return _text(recipe_path(name_or_path))


def load_toml(path: Path, section: type[S]) -> S:
    return parse_toml(_text(path), section, path.name)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} must be a TOML file saved as UTF-8.") from None


def parse_toml(text: str, section: type[S], origin: str) -> S:
    try:
        return section.model_validate(tomllib.loads(_PATH.sub(_as_typed, text)))
    except tomllib.TOMLDecodeError as error:
        is_backslash = str(error).startswith(("Unescaped", "Invalid hex", "Escaped"))
        cure = ". Put text that has a backslash in single quotes." * is_backslash
        raise InputError(f"{origin} is not valid TOML: {error}{cure}") from None
    except ValidationError as error:
        raise InputError(f"{origin} has mistakes:\n{explain(error)}") from None


def _as_typed(found: re.Match[str]) -> str:
    r"""No path has a tab or a line break, so "exports\today" means what it shows. A properly escaped one stays."""
    start, _, path = found.groups()
    return start + (path if _ESCAPED.fullmatch(path) else path.replace("\\", "\\\\"))


def explain(error: ValidationError) -> str:
    """One line for each mistake, led by the key that holds it."""
    lines = []
    for mistake in error.errors():
        key = ".".join(str(part) for part in mistake["loc"] if "[" not in str(part))
        message = mistake["msg"].removeprefix("Value error, ")
        if mistake["type"] == "literal_error":
            allowed = mistake["ctx"]["expected"].split("'")[1::2]
            message += f", not {mistake['input']!r}.{did_you_mean(str(mistake['input']), allowed)}"
        lines.append(f"  {key}: {message}" if key else f"  {message}")
    return "\n".join(lines)

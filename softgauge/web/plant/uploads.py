"""From a form with files to the parameters of a flow. Each run has a folder in the workspace, for a month."""

import os
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any
from uuid import uuid4

from starlette.datastructures import UploadFile

from softgauge.drafting.draft import Wishes, draft_recipe
from softgauge.model.model import Model
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import load_recipe
from softgauge.tables.numbers import to_number
from softgauge.tables.source import Files
from softgauge.workspace import Workspace

OUTPUTS = {"predict": "predictions.{}", "order": "order.{}", "map": "maps", "trend": "trend.html"}
_KEPT_SECONDS = 30 * 86_400


def tasks_of(model: Model) -> list[str]:
    recipe = model.recipe
    able = {"predict": True, "order": recipe.demand, "map": recipe.position, "trend": recipe.lags}
    return [task for task, is_able in able.items() if is_able] + ["monitor", "train"]


class Upload:
    def __init__(self, form: Mapping[str, Any]) -> None:
        for old in (root := Workspace().folder("uploads")).iterdir():
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
        self._form, self._folder = form, root / uuid4().hex

    def for_model(self, task: str, name: str, model: Model) -> dict[str, Any]:
        if task not in tasks_of(model):
            raise InputError(f"'{name}' cannot do that. Choose one of the tasks that its page offers.")
        data, other, join = self._data(), self._file("other"), model.recipe.join
        # The first file is the one that is asked about: the log of inputs, or in training the results.
        role = join and (join.inputs if task == "train" or model.recipe.demand else join.targets)
        parameters: dict[str, Any] = {"recipe": f"model:{name}"} if task == "train" else {"name": name}
        parameters |= {"data": data, "joined": f"{role}={other}" if role and other else ""}
        if task in OUTPUTS:
            ending = "csv" if self._text("form") == "csv" else "xlsx"
            parameters["output"] = str(self._folder / "out" / OUTPUTS[task].format(ending))
        if task == "order":
            parameters |= {key: self._text(key) for key in ("lead_time", "service_level")}
            parameters |= {key: self._number(key) for key in ("budget", "fleet")}
            parameters |= {key: self._file(key) for key in ("stock", "plan")}
        return parameters

    def for_new_model(self) -> tuple[str, dict[str, Any]]:
        """Its name too. The recipe is an uploaded one, a built-in one, or else drafted from the table."""
        data, other, source = self._data(), self._file("other"), self._file("recipe") or self._text("built_in")
        if not source:
            if not (self._text("name") and self._text("target")):
                raise InputError(
                    "The model has no recipe. Give its name and the column to predict, or choose a recipe."
                )
            files = Files.of(Path(data), None, f"process={other}" if other else "")
            wishes = Wishes(self._text("name"), [self._text("target")], result_delay=self._number("result_delay"))
            Path(source := str(self._folder / "recipe.toml")).write_text(draft_recipe(files, wishes).text, "utf-8")
        recipe = load_recipe(source)
        joined = f"{recipe.join.inputs if recipe.join else 'process'}={other}" if other else ""
        return recipe.name, {"recipe": source, "data": data, "joined": joined}

    def _data(self) -> str:
        if not (path := self._file("data")):
            raise InputError("No file came with the form. Choose one, and send it again.")
        return path

    def _file(self, field: str) -> str | None:
        given = self._form.get(field)
        if not (isinstance(given, UploadFile) and given.filename):
            return None
        name = re.sub(r"[^\w .()+-]", "_", PureWindowsPath(given.filename).name)[-70:].strip(". ") or "table"
        (path := self._folder / field / name).parent.mkdir(parents=True)
        with path.open("wb") as file:
            shutil.copyfileobj(given.file, file)
        os.utime(path, (time.time() - 60,) * 2)  # it is complete, so no flow need wait for it
        return str(path)

    def _text(self, field: str) -> str:
        return given.strip() if isinstance(given := self._form.get(field), str) else ""

    def _number(self, field: str) -> float | None:
        if (text := self._text(field)) and not to_number(text, None) >= 0:
            raise InputError(f"'{text}' is no number for the {field.replace('_', ' ')}. Give one, or leave it empty.")
        return to_number(text, None) if text else None


def outputs_of(parameters: Mapping[str, Any]) -> dict[str, Path]:
    """What a run has written, if the page started it. No other file on this machine is ever handed out."""
    output = Path(parameters.get("output") or "").resolve()
    if output.parent.parent.parent != Workspace().folder("uploads") or output.parent.name != "out":
        return {}
    return {path.name: path for path in sorted(output.parent.rglob("[!.]*")) if path.is_file()}

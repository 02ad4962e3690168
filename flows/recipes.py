"""The recipe that a training is asked for: a built-in one, a file, or that of a model's champion."""

from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.schemas.loading import BUILT_IN, load_recipe, parse_toml, recipe_text
from softgauge.schemas.recipe import Recipe

MODEL = "model:"  # asks for the champion's recipe even where a built-in one or a file has that name


def find_recipe(asked: str) -> tuple[Recipe, str]:
    """With its text."""
    if not asked.startswith(MODEL) and (asked in BUILT_IN or asked.endswith(".toml") or Path(asked).is_file()):
        return load_recipe(asked), recipe_text(asked)
    document = tomlkit.parse(_logged_text(name := asked.removeprefix(MODEL)))
    document["name"] = name  # the model may have been renamed or copied in MLflow
    text = tomlkit.dumps(document)
    return parse_toml(text, Recipe, f"The recipe of '{name}'"), text


def _logged_text(name: str) -> str:
    from mlflow.exceptions import MlflowException  # a mistake in a recipe's file is told without waiting for MLflow

    from softgauge.tracking.registry import find_version, model_names
    from softgauge.tracking.store import client

    if name not in (models := model_names()):
        known = list(dict.fromkeys([*BUILT_IN, *models]))
        cure = did_you_mean(name, known) or f" Give a recipe's file, or one of {listed(known, 10)}."
        raise InputError(f"'{name}' is neither a recipe file nor a built-in recipe nor a model.{cure}")
    run_id = find_version(name).run_id
    try:
        with TemporaryDirectory() as scratch:
            return Path(client().download_artifacts(run_id or "", "recipe.toml", scratch)).read_text("utf-8")
    except (MlflowException, FileNotFoundError):
        raise InputError(f"MLflow no longer has the recipe of '{name}'. Give the recipe's file.") from None

"""Small tables and recipes, and ways to run the product on them."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit

from softgauge import fit
from softgauge.drafting.draft import Wishes, draft_recipe
from softgauge.pipeline.learning import learn
from softgauge.pipeline.loading import load
from softgauge.schemas.loading import load_recipe
from softgauge.schemas.recipe import Recipe
from softgauge.tables.frames import Frames
from softgauge.tables.source import Files

FAULTS = Path(__file__).parent / "faults"
QUICK = {"naive": {"model": "mean"}, "linear": {"model": "linear"}}
FOREST = {"model": "forest", "grid": {"n_estimators": [5, 15], "max_depth": [2, 8]}}
SOFTGAUGE = [sys.executable, "-m", "softgauge"]


def plant(rows=200, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    y = 10 + 2 * a - b + noise * random.normal(size=rows)
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y}).round(4)


def recipe_fields(frame, targets=("y",), columns=None, **fields):
    inputs = {name: {"type": "text"} if frame[name].dtype == "str" else {} for name in frame if name not in targets}
    targets = targets if isinstance(targets, dict) else {name: {} for name in targets}
    columns = inputs | (columns or {})
    return {"format": 1, "name": "plant", "targets": targets, "columns": columns, "candidates": QUICK} | fields


def recipe_for(frame, **fields):
    return Recipe.model_validate(recipe_fields(frame, **fields))


def saved(folder, frame, **fields):
    """The paths of a recipe file and of its table."""
    folder.mkdir(exist_ok=True)
    recipe, data = folder / "recipe.toml", folder / "data.csv"
    recipe.write_text(tomlkit.dumps(recipe_fields(frame, **fields)), encoding="utf-8")
    return recipe, settled(data, frame)


def settled(path, frame):
    """A CSV file that is old enough for a flow not to wait and see whether it is complete."""
    frame.to_csv(path, index=False)
    os.utime(path, (earlier := time.time() - 10, earlier))
    return path


def fitted(frame, **fields):
    """`softgauge.fit` with a quick recipe that takes every other column as an input."""
    return fit(frame, recipe=recipe_fields(frame, **fields))


def drafted(table, every_candidate=False, target="y", **options):
    """What the unedited draft gives for a file or a frame. To save time, only its line and its rules compete."""
    tables = Frames(table) if isinstance(table, pd.DataFrame) else Files(table)
    draft = draft_recipe(tables, Wishes("m", [target], **options))
    quick = {
        name: c for name, c in draft.recipe.candidates.items() if every_candidate or c.is_naive or name == "linear"
    }
    data = load(draft.recipe.changed(candidates=quick), tables)
    return learn(replace(data, remarks=(*draft.remarks, *data.remarks)))


def loaded(recipe, data, **others):
    return load(load_recipe(recipe), Files(data, others=others))


def own_environment(home, **variables):
    """For a command in a process and a workspace of its own."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "MLFLOW_"))}
    return inherited | {"SOFTGAUGE_HOME": str(home)} | variables


def run_apart(environment, *arguments, code=0):
    done = subprocess.run(
        [*SOFTGAUGE, *map(str, arguments)], env=environment, capture_output=True, encoding="utf-8", timeout=300
    )
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout

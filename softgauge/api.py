"""`softgauge.fit`: the pipeline on DataFrames, with no server, workspace or file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import tomlkit

from softgauge.drafting.draft import Wishes, draft_recipe
from softgauge.evaluation.splits import HELD_OUT
from softgauge.papers.protocol import AS_PUBLISHED, published_recipe
from softgauge.pipeline.learning import learn
from softgauge.pipeline.loading import load
from softgauge.pipeline.result import Result
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.schemas.loading import parse_toml, recipe_text
from softgauge.schemas.recipe import Recipe
from softgauge.tables.frames import Frames

if TYPE_CHECKING:
    from softgauge.tracking.registration import Registration


@dataclass(frozen=True, repr=False)
class FitResult(Result):
    """`recipe` is the text of the recipe that was used, which `softgauge train` takes as a file."""

    recipe: str

    def register(self, name: str | None = None) -> "Registration":
        """Log the training to MLflow and register its model, which becomes the champion if it has earned that."""
        from softgauge.tracking.training import register_result  # only now is MLflow imported

        document, model = tomlkit.parse(self.recipe), self.model
        document["name"] = name or model.recipe.name
        text = tomlkit.dumps(document)
        return register_result(self, parse_toml(text, Recipe, "The recipe").name, text)


def fit(
    frame: pd.DataFrame,
    /,
    target: str | Sequence[str] = (),
    *,
    name: str | None = None,
    time: str | None = None,
    group: str | None = None,
    series: str | None = None,
    ignore: str | Sequence[str] = (),
    lags: int | None = None,
    result_delay: float | None = None,
    reported: str | None = None,
    recipe: str | PathLike[str] | Mapping[str, Any] | None = None,
    as_published: bool = False,
    **further: Any,
) -> FitResult:
    """Check a table, tune the candidates, score the winner on held-out rows, and fit it again on all rows.

    Give either `target` with the other options of `softgauge init`, or a `recipe`: a built-in one's name, a file, or
    a dict of its keys. A second table goes under its role, as in `process=history`, and a draft finds the key,
    time or position that joins it. `decimal` and `date_order` say how to read cells that are text, and `timezone` is
    the plant's.
    """
    options = FileOptions(**{key: further.pop(key) for key in ("decimal", "date_order", "timezone") if key in further})
    if unknown := [key for key, value in further.items() if not isinstance(value, pd.DataFrame)]:
        raise InputError(f"`fit` has no option {listed(unknown)}.{did_you_mean(unknown[0], fit.__annotations__)}")
    if len(further) > 1:
        raise InputError(f"`fit` joins one further table, not {listed(further)}.")
    tables = Frames(frame, further, options)
    wishes = Wishes(
        name or "model", _names(target), time, group, series, _names(ignore), lags, result_delay, options, reported
    )
    if (recipe is None) == (wishes == Wishes("model", [], ignore=[], file=options)) or not (recipe or wishes.targets):
        raise InputError("Give either `target`, with any other options of `softgauge init`, or `recipe` alone.")
    remarks: list[str] = []
    if recipe is None:
        draft = draft_recipe(tables, wishes)
        text, remarks = draft.text, draft.remarks
    else:
        text = tomlkit.dumps(recipe) if isinstance(recipe, Mapping) else recipe_text(Path(recipe))
    declared = parse_toml(text, Recipe, "The recipe")
    declared, procedure = (published_recipe(declared), AS_PUBLISHED) if as_published else (declared, HELD_OUT)
    data = load(declared, tables)
    return FitResult(**vars(learn(replace(data, remarks=(*remarks, *data.remarks)), procedure)), recipe=text)


def _names(given: Any) -> list[str]:
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]

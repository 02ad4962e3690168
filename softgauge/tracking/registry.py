"""Registered models. The live version has the alias `champion`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from filelock import FileLock
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.tracking.faults import explained
from softgauge.tracking.runs import key
from softgauge.tracking.store import client, every
from softgauge.workspace import Workspace, tracking_uri

if TYPE_CHECKING:
    from softgauge.model.model import Model

CHAMPION = "champion"
_TRAIL = "softgauge.champions"
_LONGEST_TRAIL = 500  # a tag holds 5,000 characters
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def load_model(name: str, version: int | None = None) -> "Model":
    """The champion of a recipe, or another of its versions. Its `predict` takes a frame or dicts."""
    from softgauge.storage.archive import read_model  # `download_model` alone need not wait for scikit-learn

    model = read_model(download_model(name, version))
    return model if model.recipe.name == name else replace(model, recipe=model.recipe.changed(name=name))  # a copy


@explained()
def download_model(name: str, version: int | None = None) -> bytes:
    """The one file in the version's data folder, whatever its format."""
    found = find_version(name, version)
    # A copy's source only names its original.
    files = get_artifact_repository(client().get_model_version_download_uri(name, found.version), tracking_uri())
    if len(data := files.list_artifacts("data")) != 1:
        _refuse_foreign(name)
        raise InputError(
            f"The files of version {found.version} of '{name}' are gone. Train it again, or promote another version."
        )
    with TemporaryDirectory() as scratch:
        return Path(files.download_artifacts(data[0].path, scratch)).read_bytes()


def find_version(name: str, version: int | None = None) -> ModelVersion:
    if found := champion(name) if version is None else _numbered(name, version):
        return found
    if name not in (names := model_names()):
        _refuse_foreign(name)
        hint = did_you_mean(name, names) or f" Train it first{f', or name one of {listed(names)}' if names else ''}."
        raise InputError(f"There is no model '{name}'.{hint}")
    raise InputError(f"'{name}' has no {f'version {version}' if version else CHAMPION}. See `softgauge models`.")


def champion(name: str) -> ModelVersion | None:
    with _none_if_absent():
        return client().get_model_version_by_alias(name, CHAMPION)
    return None


def model_names() -> list[str]:
    """softgauge's own. A site's registry may hold anyone's."""
    return [model.name for model in every(client().search_registered_models) if _is_own(model)]


def versions_of(name: str) -> list[ModelVersion]:
    pattern = re.sub(r"[^\w .-]", "_", name)  # MLflow's filters have no way to escape a quote
    return [own for own in every(client().search_model_versions, f"name LIKE '{pattern}'") if own.name == name]


def register(name: str, logged: LoggedModel, tags: dict[str, str]) -> int:
    """Its files are complete by now, so a version always loads."""
    _refuse_foreign(name)
    if not _registered(name):
        client().create_registered_model(name)
    source, run = logged.artifact_location, logged.source_run_id
    return int(client().create_model_version(name, source, run, tags, model_id=logged.model_id).version)


def promotion_lock(name: str) -> FileLock:
    """Held from looking at the champion until it is replaced. Its holder may take it again."""
    return FileLock(Workspace().folder("locks", "promotions") / f"{key(name)}.lock", is_singleton=True)


def crown(name: str, version: int, is_rollback: bool = False) -> None:
    """Make a version the champion. A rollback shortens the trail, so that a second one goes further back."""
    with promotion_lock(name):
        earlier = trail(name)[:-1] if is_rollback else trail(name)
        client().set_registered_model_alias(name, CHAMPION, str(version))
        reigns = _without_repeats([*earlier, version])[-_LONGEST_TRAIL:]
        client().set_registered_model_tag(name, _TRAIL, " ".join(map(str, reigns)))


def trail(name: str) -> list[int]:
    """The champions that are still there, in their order. The last is the present one, even if MLflow's UI set it."""
    model, present = _registered(name), {int(own.version): own for own in versions_of(name)}
    reigning = [int(model.aliases[CHAMPION])] if model and CHAMPION in model.aliases else []
    if model and _TRAIL in model.tags:
        reigns = [*map(int, re.findall(r"\d+", model.tags[_TRAIL])), *reigning]
    else:  # earlier releases tagged each version with the one that it replaced, which may go round in a circle
        reigns = reigning
        while reigns and (oldest := present.get(reigns[0])) and not str(oldest.source).startswith("models:"):
            if (replaced := int(oldest.tags.get("replaced", reigns[0]))) in reigns:
                break
            reigns.insert(0, replaced)
    return _without_repeats([version for version in reigns if version in present])


def _without_repeats(reigns: list[int]) -> list[int]:
    return [version for version, _ in groupby(reigns)]


def _is_own(model: RegisteredModel) -> bool:
    """A copy keeps its original's tags."""
    return _TRAIL in model.tags or any({"winner", "decision"} <= own.tags.keys() for own in model.latest_versions or [])


def _refuse_foreign(name: str) -> None:
    if (model := _registered(name)) and model.latest_versions and not _is_own(model):
        raise InputError(f"The model '{name}' in MLflow is not softgauge's. Choose another name.")


def _registered(name: str) -> RegisteredModel | None:
    with _none_if_absent():
        return client().get_registered_model(name)
    return None


def _numbered(name: str, version: int) -> ModelVersion | None:
    with _none_if_absent():
        return client().get_model_version(name, str(version))
    return None


@contextmanager
def _none_if_absent() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in _ABSENT:
            raise

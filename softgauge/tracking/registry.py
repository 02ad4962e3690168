"""Registered models. The live version has the alias `champion`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.tracking.runs import Run
from softgauge.tracking.store import client
from softgauge.workspace import tracking_uri

if TYPE_CHECKING:
    from softgauge.model.model import Model

CHAMPION = "champion"
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def load_model(name: str, version: int | None = None) -> "Model":
    """The champion of a recipe, or another of its versions. Its `predict` takes a frame or dicts."""
    from softgauge.storage.archive import read_model  # `download_model` alone need not wait for scikit-learn

    return read_model(download_model(name, version))


def download_model(name: str, version: int | None = None) -> bytes:
    """The one file in the version's data folder, whatever its format."""
    uri = f"{find_version(name, version).source}/data"
    with TemporaryDirectory() as scratch:
        [file] = Path(download_artifacts(uri, dst_path=scratch, tracking_uri=tracking_uri())).iterdir()
        return file.read_bytes()


def find_version(name: str, version: int | None = None) -> ModelVersion:
    if found := champion(name) if version is None else _numbered(name, version):
        return found
    if name not in (names := model_names()):
        hint = did_you_mean(name, names) or f" Train it first{f', or name one of {listed(names)}' if names else ''}."
        raise InputError(f"There is no model '{name}'.{hint}")
    raise InputError(f"'{name}' has no {f'version {version}' if version else CHAMPION}. See `softgauge models`.")


def champion(name: str) -> ModelVersion | None:
    with _none_if_absent():
        return client().get_model_version_by_alias(name, CHAMPION)
    return None


def model_names() -> list[str]:
    return [model.name for model in client().search_registered_models(max_results=1000)]


def register(name: str, run: Run, tags: dict[str, str]) -> int:
    """Register the run's model. Its files are complete by now, so a version always loads."""
    if name not in model_names():
        client().create_registered_model(name)
    source = f"{client().get_run(run.id).info.artifact_uri}/model"
    return int(client().create_model_version(name, source, run.id, tags=tags).version)


def crown(name: str, version: int, is_rollback: bool = False) -> None:
    """Make a version the champion. A rollback leaves no trail, so that a second one goes further back."""
    if not is_rollback and (reigning := champion(name)) and int(reigning.version) != version:
        client().set_model_version_tag(name, str(version), "replaced", str(reigning.version))
    client().set_registered_model_alias(name, CHAMPION, str(version))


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

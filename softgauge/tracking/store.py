"""The MLflow store: the site's, or SQLite in the workspace."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store.entities import PagedList
from sqlalchemy import make_url

from softgauge.processes.process import refuse_silent_server
from softgauge.tracking.faults import explained
from softgauge.tracking.folders import bring_up_to_date
from softgauge.workspace import Workspace, prepare_environment, tracking_uri

T = TypeVar("T")
TRACKING_URI = "MLFLOW_TRACKING_URI"


def is_served() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def artefact_root() -> str:
    database = _workspace_database()
    return (database.with_name("artefacts") if database else Workspace().folder("artefacts")).as_uri()


def client() -> MlflowClient:
    return _connect(tracking_uri())


def every(search: Callable[..., PagedList[T]], *arguments: Any, **options: Any) -> Iterator[T]:
    """What one of the client's searches finds, page after page."""
    token = None
    while True:
        yield from (page := search(*arguments, **options, max_results=200, page_token=token))
        if not (token := page.token):
            return


def store_lock() -> FileLock:
    return FileLock(Workspace().folder("locks") / "mlflow.lock")


class _Explaining:
    """A client whose every call puts a curable fault in words."""

    def __init__(self, uri: str) -> None:
        self._client = MlflowClient(uri, uri)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return explained()(found) if callable(found) else found


@cache
@explained(is_opening=True)
def _connect(uri: str) -> MlflowClient:
    prepare_environment()
    if is_served():
        refuse_silent_server(TRACKING_URI)
        return cast(MlflowClient, _Explaining(uri))
    with store_lock():  # two first runs that create the store at once break it
        connected = _Explaining(uri)
        if database := _workspace_database():
            bring_up_to_date(database, artefact_root())
    return cast(MlflowClient, connected)


def _workspace_database() -> Path | None:
    """The store's file, if it is this workspace's or another's, however MLFLOW_TRACKING_URI spells it."""
    if not tracking_uri().startswith("sqlite"):
        return None
    file = Path(make_url(tracking_uri()).database or "").absolute()
    folder = file.parent.resolve()
    is_workspace = folder == Workspace().folder() or (folder / "artefacts").is_dir()
    return folder / file.name if is_workspace and file.name == "mlflow.db" else None

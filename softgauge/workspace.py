"""Where state lives, and the settings that point elsewhere."""

import os
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from softgauge.schemas.windows import local_home


class Workspace(BaseSettings):
    """Read from SOFTGAUGE_HOME, SOFTGAUGE_DASK_ADDRESS and so on."""

    model_config = SettingsConfigDict(env_prefix="SOFTGAUGE_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("softgauge", appauthor=False))
    dask_address: str | None = None
    mlflow_ui: str | None = None
    token: str | None = None
    password: str | None = None

    def folder(self, *parts: str) -> Path:
        path = local_home(self.home).joinpath(*parts)
        path.mkdir(parents=True, exist_ok=True)
        return path


def recipe_lock(name: str) -> FileLock:
    """One training for a recipe at a time."""
    return FileLock(Workspace().folder("locks", "recipes") / f"{Path(name).name}.lock")


def tracking_uri() -> str:
    given = os.environ.get("MLFLOW_TRACKING_URI")
    own = f"sqlite:///{Workspace().folder() / 'mlflow.db'}"
    if given and given != own:
        return given
    return own.replace("%", "%25").replace("?", "%3F")  # SQLAlchemy reads the path as part of a URL


def prepare_environment() -> None:
    """Keep Prefect's files in the workspace, and local traffic off a proxy. Call before importing Prefect."""
    home = local_home(Workspace().home) / "prefect"
    os.environ.setdefault("PREFECT_HOME", str(home))
    os.environ.setdefault("PREFECT_SERVER_UI_STATIC_DIRECTORY", str(home / "ui"))
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "softgauge")
    direct = ",".join([os.environ.get("no_proxy", ""), os.environ.get("NO_PROXY", ""), "127.0.0.1,localhost"])
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(dict.fromkeys(filter(None, direct.split(","))))

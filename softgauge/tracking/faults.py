"""MLflow's faults that a user can cure, in words."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import gettempdir

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import DatabaseError

from softgauge.processes.process import without_password
from softgauge.schemas.errors import InputError
from softgauge.workspace import Workspace, tracking_uri

# MLflow and shutil pass these on as text alone.
_FULL = (os.strerror(errno.ENOSPC), "Disk quota exceeded", "disk is full", "not enough space on the disk")
_DAMAGED = ("file is not a database", "disk image is malformed")


@contextmanager
def explained(is_opening: bool = False) -> Iterator[None]:
    try:
        yield
    except (MlflowException, DatabaseError, OSError) as error:
        if plain := _in_words(error, is_opening):
            raise plain from None
        raise


def _in_words(error: Exception, is_opening: bool) -> Exception | None:
    uri, code, text = tracking_uri(), getattr(error, "error_code", ""), str(error)
    store = uri if uri.startswith("sqlite:") else without_password(uri)
    if any(sign in text for sign in _FULL):
        return OSError(
            f"No space left on a disk that the run writes to. Free some under {Workspace().folder()}, "
            f"under {gettempdir()}, or where its output or a site's MLflow is kept, and try again."
        )
    if code == "UNAUTHENTICATED":
        return InputError(
            f"The MLflow server at {store} did not accept the user and password (401). "
            "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if code == "PERMISSION_DENIED":
        return InputError(
            f"The MLflow server at {store} does not allow this (403). Ask its administrator to let this user manage "
            "the model and its experiments, and to allow this address."
        )
    if "out-of-date database schema" in text or "Can't locate revision" in text:
        return InputError(
            "The MLflow store was written by another version of MLflow. If that was an older one, back the store up "
            f'and run `mlflow db upgrade "{store}"`; if a newer one, upgrade MLflow here.'
        )
    if any(sign in text for sign in _DAMAGED):
        return InputError(f"The MLflow store at {store} is damaged. Restore the workspace from a backup.")
    if "must be in the 'active' state" in text:
        return InputError("The run or its experiment was deleted in MLflow while it was under way. Start it again.")
    if is_opening and isinstance(error, DatabaseError):
        return InputError(f"The MLflow store at {store} cannot be opened: {error.orig}. Check its address and rights.")
    return None

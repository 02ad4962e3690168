"""A model as a zip file of `manifest.json` and NumPy arrays. Opening one runs no code from it.

In the manifest, a part is {"kind": NAME, FIELD: …}, an array {"array": FILE}, and any other mapping {"map": {…}}.
"""

import io
import json
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from scipy.sparse import issparse

from softgauge.model.model import Model
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.storage import format1
from softgauge.storage.kinds import KINDS

FORMAT = 2
_MANIFEST = "manifest.json"
_NAME_OF = {kind: name for name, kind in KINDS.items()}


def write_model(model: Model, path: Path) -> None:
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        parts = {f.name: _stored(getattr(model, f.name), archive) for f in fields(model) if f.name != "recipe"}
        recipe = model.recipe.model_dump(exclude_none=True)
        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "recipe": recipe, **parts}, indent=1))


def packed(parts: dict[str, Any]) -> bytes:
    """Plain data and a model's parts, in the same form."""
    with ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(_stored(parts, archive)))
    return content.getvalue()


def unpacked(content: bytes) -> dict[str, Any]:
    with ZipFile(io.BytesIO(content)) as archive:
        return _restored(json.loads(archive.read(_MANIFEST)), archive)


def read_model(content: bytes) -> Model:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            is_current = _MANIFEST in archive.namelist()
            manifest = json.loads(archive.read(_MANIFEST)) if is_current else format1.migrated(archive)
            if (found := manifest.pop("format")) != FORMAT:
                raise InputError(f"The model has format {found}, and this softgauge reads {FORMAT}. Upgrade it.")
            recipe = Recipe.model_validate(manifest.pop("recipe"))
            return Model(recipe, **{name: _restored(part, archive) for name, part in manifest.items()})
    except InputError:
        raise
    except (BadZipFile, zlib.error, LookupError, TypeError, ValueError) as error:
        raise InputError(f"The model's file is damaged, or is none of softgauge's: {error!r}") from None


def _stored(value: Any, archive: ZipFile) -> Any:
    if issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray):
        with archive.open(name := f"{len(archive.filelist)}.npy", "w", force_zip64=True) as file:
            np.save(file, value, allow_pickle=False)
        return {"array": name}
    if type(value) in _NAME_OF:
        return {"kind": _NAME_OF[type(value)]} | {
            f.name: _stored(getattr(value, f.name), archive) for f in fields(value)
        }
    if isinstance(value, dict):
        return {"map": {key: _stored(item, archive) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_stored(item, archive) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _restored(value: Any, archive: ZipFile) -> Any:
    match value:
        case {"kind": kind}:
            return KINDS[kind](**{name: _restored(item, archive) for name, item in value.items() if name != "kind"})
        case {"array": name}:
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"map": items}:
            return {key: _restored(item, archive) for key, item in items.items()}
        case list():
            return [_restored(item, archive) for item in value]
    return value

"""Keeping a file's rejected rows in the workspace, where the user can look them up."""

from pathlib import Path

from softgauge.data.account import Account
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.schemas.windows import without_forbidden_signs
from softgauge.tables.writer import write_table
from softgauge.workspace import Workspace


def rejected_path(recipe: Recipe, account: Account) -> Path:
    name = "-".join(filter(None, [Path(account.name).stem, account.layout.sheet]))
    return Workspace().folder("rejected", recipe.name) / f"{without_forbidden_signs(name)}.rejected.csv"


def keep_rejected(account: Account, recipe: Recipe) -> None:
    """Save them, and refuse a file that is mostly faulty."""
    where = ""
    if len(account.rejected):
        write_table(path := rejected_path(recipe, account), account.rejected)
        where = f"\nThe rejected rows and their reasons are in {path}"
    if causes := account.excess_of_faults(recipe.max_rejected):
        raise InputError(causes + where)

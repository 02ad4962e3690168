"""From the user's tables to checked data."""

from collections.abc import Callable
from typing import TypeAlias

from softgauge.data.account import Account
from softgauge.data.checked import CheckedData
from softgauge.data.halves import open_halves
from softgauge.data.joins import joined
from softgauge.data.validation import validate
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.tables.source import Tables

# Is shown each table's account before the data is used, and may refuse it.
Review: TypeAlias = Callable[[Account, Recipe], None]


def refuse_mostly_bad(account: Account, recipe: Recipe) -> None:
    if causes := account.excess_of_faults(recipe.max_rejected):
        raise InputError(causes)


def load_samples(recipe: Recipe, tables: Tables, review: Review) -> CheckedData:
    if not tables.others:
        return reviewed(validate(tables.open(recipe.file, recipe.declared), recipe), review)
    measured, logged = (reviewed(validate(source, half), review) for half, source in open_halves(recipe, tables))
    return reviewed(joined(recipe, measured, logged), review)


def reviewed(data: CheckedData, review: Review) -> CheckedData:
    review(data.accounts[0], data.recipe)
    return data

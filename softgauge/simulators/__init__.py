"""A simulator for each built-in recipe. `simulate` gives its table, and `PARTS` any files that go with it."""

from importlib import import_module
from pathlib import Path

from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.schemas.loading import BUILT_IN
from softgauge.tables.outputs import is_sample, refuse_overwrite
from softgauge.tables.writer import write_table


def write_sample(recipe: str, output: Path, rows: int | None = None, seed: int = 0, part: str | None = None) -> int:
    """Write simulated data, marked as such in a column of its own, and give the number of rows."""
    if recipe not in BUILT_IN:
        raise InputError(f"Only the built-in recipes have samples, not '{recipe}'.{did_you_mean(recipe, BUILT_IN)}")
    refuse_overwrite(output, is_sample)
    module = import_module(f"{__name__}.{recipe.replace('-', '_')}")
    parts = getattr(module, "PARTS", {})
    if part and part not in parts:
        raise InputError(f"'{recipe}' has no part '{part}'. It has {listed(parts) or 'none'}.")
    simulate = parts[part] if part else module.simulate
    frame = simulate(seed=seed) if rows is None else simulate(rows, seed)
    write_table(output, frame.assign(origin="simulated"))
    return len(frame)

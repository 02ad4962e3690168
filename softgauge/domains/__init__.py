"""Each built-in domain's own code: its simulator and its decision."""

from importlib import import_module
from pathlib import Path

from softgauge.schemas.errors import InputError, did_you_mean
from softgauge.schemas.loading import BUILT_IN


def write_sample(recipe: str, output: Path, rows: int | None = None, seed: int = 0) -> int:
    """Write simulated data for a built-in recipe, and give the number of rows."""
    from softgauge.tables.writer import write_table

    if recipe not in BUILT_IN:
        raise InputError(
            f"Only the built-in recipes have samples, not '{recipe}'.{did_you_mean(recipe, BUILT_IN)}"
        )
    simulate = import_module(f"{__name__}.{recipe.replace('-', '_')}").simulate
    frame = simulate(seed=seed) if rows is None else simulate(rows, seed)
    write_table(output, frame.assign(origin="simulated"))
    return len(frame)

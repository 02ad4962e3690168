"""The commands that lead from a table to a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from softgauge.cli.flow_runner import running
from softgauge.cli.live import live_demo
from softgauge.cli.options import AS_FOUND, FileFlags, Json, Many, Output, With
from softgauge.cli.terminal import show_json, show_table
from softgauge.schemas.errors import InputError

if TYPE_CHECKING:
    from softgauge.tracking.training import Summary

_FINDINGS_SHOWN = 20
_COMPONENTS_SHOWN = 12


def demo(*recipes: str, live: bool = False) -> None:
    """Train the built-in recipes on simulated data, and say where to look.

    Args:
        recipes: Built-in recipes; all of them if none is named.
        live: Run a simulated furnace behind an OPC UA server, with a live job on it, until Ctrl-C.
    """
    if live:
        return live_demo()
    from softgauge.schemas.loading import BUILT_IN
    from softgauge.simulators import write_sample
    from softgauge.workspace import Workspace

    samples = {name: Workspace().folder("samples") / f"{name}.csv" for name in recipes or BUILT_IN}
    for name, path in samples.items():
        write_sample(name, path)
    with running("train") as flows:
        for name, path in samples.items():
            _show_summary(flows.train(name, path, demo_budget=True))
    name, path = list(samples.items())[-1]
    print(f'\nNext, open a report, or try: softgauge predict {name} "{path}" -o predictions.csv')


def sample(
    recipe: str,
    /,
    *,
    output: Output,
    rows: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=5_000_000))] = None,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    part: str | None = None,
) -> None:
    """Write simulated data for a built-in recipe. It doubles as a template.

    Args:
        recipe: A built-in recipe.
        output: A .csv, .xlsx or .parquet file.
        rows: How many rows.
        seed: Another seed gives other rows.
        part: A file that goes with the table: grid or boreholes for coal, plan for spares.
    """
    from softgauge.simulators import write_sample

    print(f"Wrote {write_sample(recipe, output, rows, seed, part):,} simulated rows to {output}")


def init(
    data: Path,
    /,
    *,
    name: str,
    target: Annotated[list[str], Parameter(consume_multiple=True)],
    output: Output,
    joined: With = "",
    time: str | None = None,
    group: str | None = None,
    series: str | None = None,
    ignore: Many = None,
    lags: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=100))] = None,
    result_delay: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    reported: str | None = None,
    reading: FileFlags = AS_FOUND,
) -> None:
    """Draft a recipe for your own table. It trains unedited.

    Args:
        data: Your table.
        name: The name of the recipe and of its model.
        target: A column to predict; may be repeated.
        output: The recipe file to write.
        time: The column that puts rows in order. The latest rows are then held out.
        group: A column such as well or batch, whose rows are held out together.
        series: A column such as part number. Drafts a recipe for monthly demand.
        ignore: A column to leave out; may be repeated.
        lags: How many earlier measurements of the target to use as inputs.
        result_delay: The minutes from sampling until a result is back.
        reported: The column with the time at which each result was reported.
    """
    from softgauge.drafting.draft import Wishes, draft_recipe
    from softgauge.pipeline.learning import rehearse
    from softgauge.tables.outputs import is_recipe, refuse_overwrite
    from softgauge.tables.source import Files

    files = Files.of(data, None, joined)
    refuse_overwrite(output, is_recipe, files.paths)
    draft = draft_recipe(
        files, Wishes(name, target, time, group, series, ignore or [], lags, result_delay, reading.options(), reported)
    )
    checked = rehearse(draft.recipe, files)
    _write_recipe(output, draft.text)
    drafted = checked.recipe
    others = [f"{name} ({column.role})" for name, column in drafted.columns.items() if column.role != "input"]
    print(f"Wrote {output}: {len(drafted.inputs)} inputs, split by {drafted.split.kind.replace('random', 'chance')}.")
    print(*draft.remarks, *checked.remarks, *([f"Not inputs: {', '.join(others)}."] if others else []), sep="\n")
    print(
        f'Next: softgauge train "{output}" "{data}"',
        *(f'--with {role}="{path}"' for role, path in files.others.items()),
    )


def recipe(name: str, /, *, output: Output) -> None:
    """Copy a built-in recipe, to edit it.

    Args:
        name: A built-in recipe.
        output: The recipe file to write.
    """
    from softgauge.schemas.loading import recipe_text

    _write_recipe(output, recipe_text(name))
    print(f"Wrote {output}. Edit it, and give its path to `check` and `train`.")


def check(recipe: str, data: Path, /, *, joined: With = "", json: Json = False, reading: FileFlags = AS_FOUND) -> None:
    """Validate a table, and give KMO, Bartlett's test and PCA of its inputs. Trains nothing.

    Args:
        recipe: A built-in recipe or a recipe file.
        data: The table.
    """
    from softgauge.pipeline.loading import load
    from softgauge.rejections import keep_rejected, rejected_path
    from softgauge.report.checkup import checkup
    from softgauge.schemas.loading import load_recipe
    from softgauge.statistics.diagnosis import diagnose

    checked = load(load_recipe(recipe), reading.files(data, joined), keep_rejected)
    diagnosis = diagnose(checked.kept, checked.recipe)
    if json:
        return show_json(checkup(checked, diagnosis))
    for account in checked.accounts:
        print(*account.sentences(), sep="\n")
        show_table(account.tally_table().head(_FINDINGS_SHOWN))
        if len(account.rejected):
            print(f"The rejected rows and their reasons are in {rejected_path(checked.recipe, account)}")
    print(*checked.remarks, *diagnosis.warnings(), *diagnosis.sentences(), sep="\n")
    show_table(diagnosis.component_table().head(min(diagnosis.kept + 2, _COMPONENTS_SHOWN)))


def train(
    recipe: str,
    data: Path,
    /,
    *,
    joined: With = "",
    json: Json = False,
    as_published: bool = False,
    reading: FileFlags = AS_FOUND,
) -> None:
    """Tune the candidates, register the winner, and promote it if it is better.

    Args:
        recipe: A built-in recipe, a recipe file, or a model's name for its champion's recipe.
        data: The table.
        as_published: Follow the paper's own protocol, which flatters, and register nothing.
    """
    from softgauge.flows.recipes import find_recipe
    from softgauge.schemas.jobs import KEPT

    find_recipe(recipe)  # a mistake in the recipe or the path need not wait for a server
    if not (data.exists() or str(data).startswith(KEPT)):
        raise InputError(f"{data} is not there.")
    with running("train") as flows:
        summary = flows.train(recipe, data, joined, reading.options(), as_published)
    if json:
        return show_json(summary.figures)
    _show_summary(summary)


def _write_recipe(output: Path, text: str) -> None:
    from softgauge.tables.outputs import is_recipe, refuse_overwrite
    from softgauge.tables.writer import write_text

    refuse_overwrite(output, is_recipe)
    if output.is_file() and output.read_bytes() != text.encode():  # it may hold a day's edits
        output.replace(kept := output.with_name(f"{output.name}.{output.stat().st_mtime_ns}.bak"))
        print(f"The recipe that was there is kept as {kept}")
    write_text(output, text)


def _show_summary(summary: "Summary") -> None:
    print(f"\n{summary.figures['name']}", *summary.overview.warnings, "", sep="\n")
    for section in summary.overview.sections:
        print(section.title, *section.sentences, sep="\n")
        for table in section.tables:
            show_table(table)
        if not any(map(len, section.tables)):  # a table ends with a blank line of its own
            print()
    print(f"Report: {summary.report}", flush=True)

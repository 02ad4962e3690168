"""What a live job has kept, or what its sources hold, as the files that training and monitoring take."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from softgauge.links.opening import open_source
from softgauge.live.results import mirror
from softgauge.live.setting import DAY, plants_zone, wanted_from
from softgauge.live.store import EVER, Store, job_stores, now
from softgauge.live.troubles import described
from softgauge.schemas.columns import zone_named
from softgauge.schemas.errors import InputError, did_you_mean
from softgauge.schemas.jobs import KEPT, SOURCES, Jobs
from softgauge.schemas.loading import load_toml
from softgauge.schemas.recipe import Recipe
from softgauge.tables.source import Files
from softgauge.tables.writer import write_table


@contextmanager
def gathered(data: str, recipe: Recipe) -> Iterator[Files]:
    """`data` is `live:JOB` or `sources:JOB:FILE`. The files last as long as the block."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path = _kept(data.removeprefix(KEPT)) if data.startswith(KEPT) else _fetched(data, recipe, folder / "read.db")
        with closing(Store(path)) as store:
            log, lab = _readings(store, recipe), _results(store, recipe)
        time = log.columns[0]
        lab = lab[lab[time].between(log[time].iloc[0], log[time].iloc[-1])]  # else they would look like dead sensors
        if recipe.join and len(lab):
            write_table(first := folder / "process.parquet", log)
            write_table(second := folder / "lab.parquet", lab)
            yield Files(first, others={recipe.join.targets: second})
        else:  # a result stands in the latest row before it
            lab[time] = log[time].array.take(log[time].searchsorted(lab[time], side="right") - 1)
            lab = lab.drop_duplicates(time, keep="last")
            write_table(both := folder / "plant.parquet", log.merge(lab, how="left"))
            yield Files(both)


def _kept(job: str) -> Path:
    if job not in (stores := job_stores()):
        raise InputError(f"No live job '{job}' has run in this workspace.{did_you_mean(job, stores)}")
    return stores[job]


def _fetched(data: str, recipe: Recipe, path: Path) -> Path:
    name, _, file = data.removeprefix(SOURCES).partition(":")
    if not ((job := load_toml(Path(file), Jobs).scheduled.get(name)) and job.process):
        raise InputError(f"{file} has no job '{name}' with a `process` any more.")
    zone, folder, start = plants_zone(job.timezone, recipe), Path(file).parent, now() - round(job.days * DAY)
    readings, results = wanted_from(recipe, zone, job.line, job.every, [])
    after, has_more = np.datetime64(start, "us"), True
    try:
        with closing(Store(path)) as store:
            store.note({"zone": zone, "line": job.line})
            with closing(open_source(job.process.located(folder), readings, recipe)) as source:
                while has_more and len((batch := source.read(after)).times):
                    store.add(batch.times.astype(np.int64).tolist(), batch.cells, {})
                    after, has_more = batch.times[-1], batch.has_more
            if job.lab:
                with closing(open_source(job.lab.located(folder), results, recipe)) as source:
                    mirror(store, source.read(np.datetime64(start, "us")), recipe, start)
    except Exception as error:  # Prefect would log a driver's own error, with whatever that holds
        raise InputError(f"The sources of '{name}' cannot be read: {described(error)}") from None
    return path


def _readings(store: Store, recipe: Recipe) -> pd.DataFrame:
    parts = [_table(store, recipe, own.times, own.cells) for own in store.readings(EVER, recipe.inputs)]
    if not parts:
        raise InputError("There are no readings yet.")
    return _typed(pd.concat(parts, ignore_index=True)).dropna(axis=1, how="all")


def _results(store: Store, recipe: Recipe) -> pd.DataFrame:
    samples: dict[tuple, dict] = {}
    for own in store.results():
        samples.setdefault((own.sampled, own.repeat, own.reported), {})[own.target] = own.value
    cells: dict = {name: [sample.get(name) for sample in samples.values()] for name in recipe.targets}
    if reported := recipe.named("reported"):
        cells[reported] = _zoned(store, [key[2] for key in samples])
    return _typed(_table(store, recipe, [key[0] for key in samples], cells))


def _table(store: Store, recipe: Recipe, times: object, cells: Mapping) -> pd.DataFrame:
    line = {recipe.timeline: store.fact("line")} if recipe.timeline and store.fact("line") else {}
    return pd.DataFrame({recipe.named("time") or "time": _zoned(store, times), **line, **cells})


def _zoned(store: Store, utc: object) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.array(utc, "datetime64[us]"), tz="UTC").tz_convert(zone_named(store.fact("zone")))


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """A column with words among its numbers becomes text."""
    table = table.infer_objects()
    return table.astype(dict.fromkeys(table.columns[table.dtypes == "object"], "str"))

"""The commands that run models against a plant."""

import logging
import signal
import sys
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from softgauge.cli.terminal import Stop
from softgauge.schemas.errors import InputError
from softgauge.startup import give_memory_back

if TYPE_CHECKING:
    from softgauge.schemas.jobs import LiveJob

DEMO = "simulated-furnace"


def live(
    *, jobs: Path | None = None, once: bool = False, standby: Annotated[bool, Parameter(show=False)] = False
) -> None:
    """Run the live jobs: read the plant, estimate and write back, until Ctrl-C.

    Args:
        jobs: The file of jobs. By default the workspace's jobs.toml.
        once: Catch up with the sources, and end.
    """
    from softgauge.schemas.jobs import Jobs
    from softgauge.schemas.loading import load_toml
    from softgauge.workspace import Workspace

    file = (jobs or Workspace().folder() / "jobs.toml").resolve()
    if not (found := load_toml(file, Jobs).live(file.parent)):
        raise InputError(f'{file} has no job with do = "live".')
    give_memory_back()
    from softgauge.flows.alarms import herald
    from softgauge.live.plant import Plant

    _log_to_standard_error()
    plant = Plant(found, herald)
    if not standby:
        plant.refuse_copy()
    if not once:
        return plant.run(_stopped_by_signal())
    faults = plant.catch_up()
    for post in plant.posts:
        print(f"{post.name}: {post.running.count if post.running else 0:,} new estimates.")
    if any(faults.values()):
        raise InputError("\n".join(f"{name} has failed at {fault}" for name, fault in faults.items() if fault))


def live_demo() -> None:
    """A simulated furnace behind an OPC UA server, a model of it, and a live job that writes back to the server."""
    import tomlkit

    from softgauge import fit
    from softgauge.live.plant import Plant
    from softgauge.schemas.jobs import Jobs
    from softgauge.simulators.furnace_server import FurnaceServer
    from softgauge.tracking.registry import crown

    with FurnaceServer() as furnace:
        print(f"A simulated furnace runs at {furnace.process['opcua']}, 300 times faster than a real one.", flush=True)
        lab, history = (table.assign(origin="simulated") for table in (furnace.laboratory, furnace.history))
        result = fit(lab, process=history, target="si", name=DEMO, result_delay=furnace.result_delay)
        crown(DEMO, result.register().version)
        links = {"process": furnace.process, "lab": furnace.lab, "write": [furnace.write]}
        document = {"jobs": {DEMO: {"do": "live", "recipe": DEMO, "every": 1, "stale": 10, **links}}}
        print(
            result.verdict, "The job:", tomlkit.dumps(document), "Read back from the server, until Ctrl-C:", sep="\n\n"
        )
        jobs: dict[str, LiveJob] = Jobs.model_validate(document).live(Path())
        _log_to_standard_error()
        plant, stop = Plant(jobs, lambda *_: False), _stopped_by_signal()
        plant.refuse_copy()
        for path in plant.posts[0].path.parent.glob(f"{DEMO}.db*"):  # the last demo's furnace was another
            path.unlink()
        (running := Thread(target=plant.run, args=[stop])).start()
        try:
            while not stop.wait(1):
                estimate, low, high, assay = (furnace.shown(name) for name in ("si_pred", "si_lo", "si_hi", "si"))
                if estimate.value and estimate.time and assay.time:
                    figures = f"si {estimate.value:.3f} ({low.value:.3f} to {high.value:.3f}) {estimate.code:<9}"
                    last = f"last assay {assay.value:.3f}, sampled at {assay.time.astimezone():%X}"
                    print(f"{estimate.time.astimezone():%X}  {figures}  {last}", flush=True)
        finally:
            stop.set()
            running.join()


def _log_to_standard_error() -> None:
    handler, log = logging.StreamHandler(sys.stderr), logging.getLogger("softgauge.live")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def _stopped_by_signal() -> Event:
    stop = Stop()
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: Thread(target=stop.set).start())  # this thread may hold its lock
    return stop

"""Changing the champion by hand."""

from contextlib import suppress

from prefect import flow

from softgauge.evaluation.promotion import what_breaks
from softgauge.flows.liveness import watched
from softgauge.flows.tracked import show, tracked
from softgauge.report.wording import markdown_text
from softgauge.schemas.errors import InputError
from softgauge.tracking import registry


@flow
@watched
def promote(name: str, version: int) -> str:
    """Make a version the champion, whatever the comparison said.

    Args:
        name: The model.
        version: One of its versions, as `softgauge models` or MLflow's UI lists them.
    """
    with registry.promotion_lock(name):
        return _crown(name, version, is_rollback=False)


@flow
@watched
def rollback(name: str) -> str:
    """Bring back the version that the champion replaced.

    Args:
        name: The model.
    """
    with registry.promotion_lock(name):
        champion = registry.find_version(name)
        if len(trail := registry.trail(name)) < 2:
            raise InputError(
                f"Version {champion.version} of '{name}' replaced none that is still there, so there is no way back. "
                "Promote a version instead."
            )
        return _crown(name, trail[-2], is_rollback=True)


def _crown(name: str, version: int, is_rollback: bool) -> str:
    new = registry.load_model(name, version)  # one that does not load must not become the champion
    breaks = ""
    with suppress(InputError):  # a champion that is gone or damaged is all the more reason to change
        breaks = what_breaks(new, registry.load_model(name))
    said = f"Version {version} of '{name}' is now the champion."
    said += f" Check the programs that call it: {breaks}." if breaks else ""
    with tracked(f"{name} in use", {"version": str(version), "decision": said}) as run:
        registry.crown(name, version, is_rollback)
        show(markdown_text(said), run)
    return said

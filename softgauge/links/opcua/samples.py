"""A node's values as times and cells, and the server's history of them."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from asyncua import ua

from softgauge.links.opcua.session import RefusedError, Session

DAWN = datetime(1601, 1, 2, tzinfo=UTC)  # a day earlier means "no time" in OPC UA
_NO_HISTORY = ("BadHistoryOperation", "BadServiceUnsupported", "BadNotImplemented", "BadNotSupported")
_NO_HISTORY_FOR_US = (*_NO_HISTORY, "BadNotReadable", "BadUserAccessDenied", "BadNoData")
_TOO_MUCH_AT_ONCE = ("BadNoContinuationPoints", "BadTooManyOperations", "BadResponseTooLarge")


class Sample(NamedTuple):
    time: datetime
    cell: Any


def code_of(value: ua.DataValue) -> ua.StatusCode:
    """Without its lower half, whose flags would hide its name."""
    return ua.StatusCode(ua.UInt32(value.StatusCode.value & 0xFFFF0000 if value.StatusCode else 0))


def time_of(value: ua.DataValue) -> datetime | None:
    """The server's time on a bad or empty value says only when we asked."""
    if value.SourceTimestamp and value.SourceTimestamp > DAWN:
        return value.SourceTimestamp
    return value.ServerTimestamp if code_of(value).is_good() and value.to_python() is not None else None


def cell_of(value: ua.DataValue) -> Any:
    if not (code := code_of(value)).is_good():
        return code.name
    held = value.to_python()
    if isinstance(held, datetime):
        return np.datetime64(held.replace(tzinfo=None), "us")
    if isinstance(held, int | float):
        return held + 0  # a switch is 0 or 1
    return held if held is None else str(getattr(held, "Text", held))


def read_history(
    session: Session, nodes: Mapping[str, ua.NodeId], start: datetime, end: datetime, most: int
) -> dict[str, list[Sample]]:
    """Each tag's values from `start` towards `end`, sorted by time. Where there are `most`, more may follow."""
    details = ua.ReadRawModifiedDetails(False, start, end, NumValuesPerNode=most, ReturnBounds=False)
    try:
        found = _follow(session, nodes, details)
    except RefusedError as error:
        if error.code.startswith(_NO_HISTORY_FOR_US):
            return {tag: [] for tag in nodes}
        if error.code not in _TOO_MUCH_AT_ONCE or len(nodes) == 1:
            raise
        return {tag: read_history(session, {tag: node}, start, end, most)[tag] for tag, node in nodes.items()}
    return {tag: sorted(samples, key=lambda sample: sample.time) for tag, samples in found.items()}


def _follow(
    session: Session, nodes: Mapping[str, ua.NodeId], details: ua.ReadRawModifiedDetails
) -> dict[str, list[Sample]]:
    found: dict[str, list[Sample]] = {tag: [] for tag in nodes}
    points: dict[str, bytes | None] = dict.fromkeys(nodes)

    def ask(tags: Sequence[str], release: bool = False) -> list[ua.HistoryReadResult]:
        asked = [ua.HistoryReadValueId(NodeId=nodes[tag], ContinuationPoint=points[tag]) for tag in tags]
        request = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, release, asked)
        return session.call(session.client.uaclient.history_read(request))

    waiting, refusal = list(nodes), ""
    while waiting and not refusal:
        for tag, result in zip(waiting, ask(waiting), strict=True):
            if result.StatusCode.is_bad() and not result.StatusCode.name.startswith(_NO_HISTORY_FOR_US):
                refusal = result.StatusCode.name
            values = getattr(result.HistoryData, "DataValues", None) or []
            found[tag] += [Sample(time, cell_of(value)) for value in values if (time := time_of(value))]
            points[tag] = result.ContinuationPoint
        waiting = [tag for tag in waiting if points[tag] and len(found[tag]) < details.NumValuesPerNode]
    if unused := [tag for tag in nodes if points[tag]]:
        ask(unused, release=True)  # a session may hold only a few
    if refusal:
        raise RefusedError(session.address, refusal)
    return found

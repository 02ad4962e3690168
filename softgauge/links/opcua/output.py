"""The present estimate in a server's nodes."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from asyncua import ua
from asyncua.common.ua_utils import data_type_to_variant_type

from softgauge.links.contract import Estimate
from softgauge.links.opcua.samples import code_of
from softgauge.links.opcua.session import Session
from softgauge.links.opcua.variants import NATURAL, NUMBERS, STATUSES, Kind, can_hold, next_beat, variant
from softgauge.schemas.errors import InputError, did_you_mean, listed
from softgauge.schemas.opcua import OpcLink

_log = logging.getLogger("softgauge.live")

_CODES = dict(zip(STATUSES, (ua.StatusCodes.Good, ua.StatusCodes.Uncertain, ua.StatusCodes.Bad), strict=True))
_VERDICTS = ("status", "note")  # always with a good code, since a server drops a value that has a bad one
_BEAT = "the heartbeat"


def output_nodes(link: OpcLink) -> dict[str, str]:
    if link.prefix:
        raise InputError("An output takes no 'prefix'. Name each node to write in 'nodes'.")
    return link.nodes | ({_BEAT: link.heartbeat} if link.heartbeat else {})


class OpcOutput:
    def __init__(self, link: OpcLink, columns: Mapping[str, type]) -> None:
        for name in link.nodes.keys() - columns.keys():
            hint = did_you_mean(name, columns) or f" It has {listed(columns, most=20)}."
            raise InputError(f"An estimate has no column '{name}'.{hint}")
        self._texts, self._types = output_nodes(link), {**columns, _BEAT: int}
        self._names = list(link.nodes)
        self._plain = {_BEAT}  # these take neither a status code nor a time
        self._keeps_time: dict[str, bool] = {}
        self._is_yielding = False
        self._session = Session(link)
        with self._session.closed_on_error():
            self._nodes = self._session.variables(self._texts)
            self._kinds = {name: self._kind(name) for name in self._nodes}
            beat = self._held([_BEAT])[_BEAT].to_python() if link.heartbeat else 0
            self._beat = int(beat) if isinstance(beat, int | float) and abs(beat) < 2**64 else 0

    def append(self, estimates: Sequence[Estimate]) -> None:
        """A node holds only the present."""

    def show(self, present: Estimate | None, is_stale: bool) -> None:
        if present is not None:
            self._show(present, is_stale)
        if _BEAT in self._nodes:  # last, so that it stops when the estimate does not get through
            self._beat = next_beat(self._beat, self._kinds[_BEAT])
            self._refuse(self._write({_BEAT: ua.DataValue(variant(self._beat, self._kinds[_BEAT]))}))

    def close(self) -> None:
        self._session.close()

    def _kind(self, name: str) -> Kind:
        [declared] = self._session.read([self._nodes[name]], ua.AttributeIds.DataType)
        kind = self._session.call(data_type_to_variant_type(self._session.client.get_node(declared.to_python())))
        if kind in (Kind.Variant, Kind.Null):
            return NATURAL[self._types[name]]
        if can_hold(kind, self._types[name]) or (name in ("status", _BEAT) and kind in (Kind.Boolean, *NUMBERS)):
            return kind
        raise InputError(f"The node '{self._texts[name]}' holds a {kind.name}, and cannot take '{name}'.")

    def _show(self, present: Estimate, is_stale: bool) -> None:
        status, at = present["status"], present["utc"].replace(tzinfo=UTC)
        code = _CODES[status]
        if is_stale and status != "bad":
            status, code = "uncertain", ua.StatusCodes.UncertainLastUsableValue
        cells = present | {"status": status}
        values = {}
        for name in self._free(at):
            cell = at if self._kinds[name] == Kind.DateTime else cells[name]  # a DateTime is always in UTC
            held = variant(cell, self._kinds[name])
            is_blank = held.Value is None or (cell is None and self._types[name] is float)
            own = ua.StatusCodes.Good if name in _VERDICTS else ua.StatusCodes.Bad if is_blank else code
            values[name] = ua.DataValue(held, ua.StatusCode(ua.UInt32(own)), at)
        # A server keeps no order within one request. A warning goes before the figures, and an all-clear after them.
        flag = {"status": values.pop("status")} if "status" in values else {}
        if status == "good":
            self._refuse(self._write(values))
            self._refuse(self._write(flag))
        else:
            failed = self._write(flag)
            self._refuse(failed | self._write(values, is_flagged=bool(flag) and not failed))

    def _free(self, at: datetime) -> list[str]:
        """The columns whose nodes hold nothing newer. Figures and their status stay together."""
        newer = {name for name, held in self._held(self._names).items() if self._is_newer(name, held, at)}
        if newer and not self._is_yielding:
            _log.warning("%s keeps newer values than the estimate for %s.", self._session.address, listed(newer))
        self._is_yielding = bool(newer)
        if any(name == "status" or self._types[name] is float for name in newer):
            return []
        return [name for name in self._names if name not in newer]

    def _is_newer(self, name: str, held: ua.DataValue, at: datetime) -> bool:
        value = getattr(held.to_python(), "Text", held.to_python())
        is_placeholder = name == "status" and isinstance(value, str) and value not in STATUSES
        if not value or value != value or is_placeholder or name in self._plain or (held.SourceTimestamp or at) <= at:
            return False
        if name not in self._keeps_time:
            # Where the server sets the time, our own last value looks newer. Writing it back unchanged tells.
            [result] = self._session.write(
                {self._nodes[name]: replace(held, ServerTimestamp=None, ServerPicoseconds=None)}
            )
            self._keeps_time[name] = (
                result.is_good() and self._held([name])[name].SourceTimestamp == held.SourceTimestamp
            )
        return self._keeps_time[name]

    def _held(self, names: Sequence[str]) -> dict[str, ua.DataValue]:
        return dict(zip(names, self._session.read(self._nodes[name] for name in names), strict=True))

    def _write(self, values: Mapping[str, ua.DataValue], is_flagged: bool = False) -> dict[str, str]:
        """Gives what went wrong, by column."""
        whole = {name: value for name, value in values.items() if name not in self._plain}
        failed = self._send(whole)
        self._plain |= {name for name, why in failed.items() if why == "BadWriteNotSupported"}
        failed, bare = {name: why for name, why in failed.items() if name not in self._plain}, {}
        for name in [name for name in values if name in self._plain]:
            would_mislead = self._types[name] is float and not (is_flagged or code_of(values[name]).is_good())
            held = variant(None, self._kinds[name]) if would_mislead else values[name].Value
            if held and held.Value is not None:
                bare[name] = ua.DataValue(held, StatusCode=None)
            elif would_mislead:
                failed[name] = "it takes neither a status code nor NaN, so give 'status' a node too"
        return failed | self._send(bare)

    def _send(self, values: Mapping[str, ua.DataValue]) -> dict[str, str]:
        results = self._session.write({self._nodes[name]: value for name, value in values.items()})
        return {name: result.name for name, result in zip(values, results, strict=True) if not result.is_good()}

    def _refuse(self, failed: Mapping[str, str]) -> None:
        if failed:
            causes = "; ".join(f"'{name}' to '{self._texts[name]}': {why}" for name, why in failed.items())
            raise InputError(f"{self._session.address} did not take {causes}.")

"""The simulated furnace behind an OPC UA server on loopback. It runs fast: one historian row a second."""

import asyncio
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from softgauge.schemas.errors import InputError
from softgauge.simulators.hot_metal_silicon import furnace

try:
    from asyncua import Server, ua
    from asyncua.crypto.cert_gen import setup_self_signed_certificate
    from asyncua.server.history import HistoryDict
    from asyncua.sync import ThreadLoop
    from cryptography.x509.oid import ExtendedKeyUsageOID
except ImportError:
    raise InputError("OPC UA needs the extra 'opcua': pip install 'softgauge[opcua]'") from None

PREFIX = "ns=2;s="
_URI = "urn:softgauge:simulator"
_ROW = timedelta(seconds=1)
_DELAY = 5  # rows from sampling until the assay is back, which is before the next sample
_PAST_ASSAYS, _ALL_ASSAYS = 150, 3000  # after half a day the furnace repeats itself
_OUTPUTS = {"si_pred": 0.0, "si_lo": 0.0, "si_hi": 0.0, "status": "", "heartbeat": 0}


def free_url() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"opc.tcp://127.0.0.1:{probe.getsockname()[1]}"


def node_named(name: str) -> ua.NodeId:
    return ua.NodeId.from_string(PREFIX + name)


async def secure_server(url: str, folder: Path) -> Server:
    """A server that signs and encrypts, not yet started. Its certificate is `server.der` in the folder."""
    server, certificate, key = Server(), folder / "server.der", folder / "server.pem"
    await setup_self_signed_certificate(
        key, certificate, _URI, socket.gethostname(), [ExtendedKeyUsageOID.SERVER_AUTH], {}
    )
    await server.init()
    await server.set_application_uri(_URI)
    await server.register_namespace(f"{_URI}:tags")
    await server.load_certificate(certificate)
    await server.load_private_key(key)
    server.set_endpoint(url)
    server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    return server


class Shown(NamedTuple):
    value: Any
    code: str
    time: datetime | None


class FurnaceServer:
    """Serves inside `with`. `history` and `laboratory` are its past, with times in UTC, up to when it was made."""

    result_delay = _DELAY * _ROW / timedelta(minutes=1)

    def __init__(self, seed: int = 0) -> None:
        log = furnace(_ALL_ASSAYS, seed).drop(columns="time")
        self._columns = {name: log[name].to_numpy() for name in log}
        self._row = int(np.flatnonzero(log["si"].notna())[_PAST_ASSAYS - 1]) + _DELAY
        self._origin = datetime.now(UTC).replace(microsecond=0) - self._row * _ROW
        past = log[: self._row + 1].copy()
        past.insert(0, "time", pd.date_range(self._origin, periods=len(past), freq=_ROW))
        self.history, self.laboratory = past.drop(columns="si"), past[["time", "si"]].dropna().reset_index(drop=True)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_url()
            loop = stack.enter_context(ThreadLoop())
            loop.post(self._start(url, folder))
            stack.callback(lambda: loop.post(self._stop()))
            self._stack = stack.pop_all()
        link = {"opcua": url, "server_certificate": str(folder / "server.der")}
        written = {name: PREFIX + name for name in _OUTPUTS}
        self.process: dict[str, Any] = link | {"prefix": PREFIX}
        self.lab: dict[str, Any] = link | {"nodes": {"si": f"{PREFIX}si"}}
        self.write: dict[str, Any] = link | {"heartbeat": written.pop("heartbeat"), "nodes": written}
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def shown(self, name: str) -> Shown:
        """What a node holds: an output such as `si_pred`, a process tag, or `si`, the latest assay."""
        held = self._server.read_attribute_value(node_named(name))
        return Shown(held.to_python(), (held.StatusCode or ua.StatusCode()).name, held.SourceTimestamp)

    def values(self, name: str, start: datetime, end: datetime) -> Iterator[ua.DataValue]:
        """What has been published from `start` towards `end`. It is worked out from the time, so nothing piles up."""
        early, late = sorted((start, end))
        last = min((late - self._origin) // _ROW, self._row - _DELAY * (name == "si"))
        rows, column = range(max(0, -((self._origin - early) // _ROW)), last + 1), self._columns[name]
        for row in rows if start <= end else reversed(rows):
            if not np.isnan(value := float(column[row % len(column)])):
                yield ua.DataValue(ua.Variant(value), SourceTimestamp=cast(ua.DateTime, self._origin + row * _ROW))

    async def _start(self, url: str, folder: Path) -> None:
        self._server = await secure_server(url, folder)
        self._server.iserver.history_manager.set_storage(_History(self))
        for name, value in (dict.fromkeys(self._columns, 0.0) | _OUTPUTS).items():
            node = await self._server.nodes.objects.add_variable(node_named(name), name, value)
            if name in _OUTPUTS:
                await node.set_writable()
            else:
                await node.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
        await self._publish()
        await self._server.start()
        self._running = asyncio.create_task(self._run())

    async def _stop(self) -> None:
        self._running.cancel()
        await self._server.stop()

    async def _run(self) -> None:
        while True:
            await asyncio.sleep(1 - datetime.now(UTC).microsecond / 1e6)
            await self._publish()

    async def _publish(self) -> None:
        now = datetime.now(UTC)
        self._row = max(self._row, (now - self._origin) // _ROW)
        for name in self._columns:
            await self._server.write_attribute_value(node_named(name), next(self.values(name, now, self._origin)))


class _History(HistoryDict):
    def __init__(self, served: FurnaceServer) -> None:
        super().__init__()
        self._served = served

    async def read_node_history(
        self, node_id: ua.NodeId, start: datetime | None, end: datetime | None, nb_values: int
    ) -> tuple[list[ua.DataValue], datetime | None]:
        never, most = ua.get_win_epoch(), min(nb_values or 10_000, 10_000)
        start, end = start or never, end or never
        start, end = (end, never) if start == never else (start, datetime.now(UTC) if end == never else end)
        found = list(islice(self._served.values(str(node_id.Identifier), start, end), most + 1))
        return found[:most], found[most].SourceTimestamp if len(found) > most else None

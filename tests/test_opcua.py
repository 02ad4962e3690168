"""OPC UA sources and outputs, against a real server."""

import logging
import math
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from asyncua import ua
from asyncua.common.utils import ServiceError
from opcua_server import OpcServer
from servers import eventually

from softgauge.links.contract import Wanted
from softgauge.links.opcua import refuse_writing_inputs
from softgauge.links.opcua.output import OpcOutput
from softgauge.links.opcua.session import Session
from softgauge.links.opcua.source import OpcSource
from softgauge.schemas.columns import Column
from softgauge.schemas.errors import InputError
from softgauge.schemas.opcua import OpcLink
from softgauge.simulators.furnace_server import FurnaceServer

START = datetime(2024, 3, 1)
COLUMNS = {"time": datetime, "si_pred": float, "si_lo": float, "note": str, "status": str, "utc": datetime}


def at(minutes):
    return START + timedelta(minutes=minutes)


def wanted(*tags, needed=None, **keys):
    columns = {"time": Column(role="time")} | {tag: Column() for tag in tags}
    return Wanted(columns, "time", ["time", *(needed or tags)], "UTC", **keys)


def rows(source, after=None):
    """All that is waiting, each as a time and its cells."""
    found, has_more = [], True
    while has_more:
        last = found[-1][0] if found else after
        batch = source.read(last and np.datetime64(last))
        found, has_more = [*found, *zip(batch.times.tolist(), *batch.cells.values(), strict=True)], batch.has_more
    return found


def estimate(minutes, value, status="good"):
    note = None if status == "good" else "why"
    return {
        "time": at(minutes + 60),
        "si_pred": value,
        "si_lo": value,
        "note": note,
        "status": status,
        "utc": at(minutes),
    }


class Plant:
    """One test's nodes on a shared server, under a prefix of their own."""

    def __init__(self, server, name, stack):
        self.server, self._name, self._stack = server, f"{name}.", stack
        self.prefix = f"ns=2;s={self._name}"

    def add(self, *tags, **keys):
        return dict(zip(tags, self.server.add(*(self._name + tag for tag in tags), **keys).values(), strict=True))

    def feed(self, found, code="Good"):
        self.server.feed([(time, {self._name + tag: row[tag] for tag in row}) for time, row in found], code)

    def put(self, time, code="Good", **row):
        self.feed([(time, row)], code)

    def shown(self, tag):
        return self.server.shown(self._name + tag)

    def link(self, **keys):
        return OpcLink(**self.server.link(**{"settle": 0.02} | keys))

    def source(self, asked, **keys):
        return self._stack.enter_context(closing(OpcSource(self.link(**{"prefix": self.prefix} | keys), asked)))

    def output(self, **keys):
        return self._stack.enter_context(closing(OpcOutput(self.link(**keys), COLUMNS)))

    def outputs(self, *names, kind="Double"):
        return self.add(*names, kind=kind, history=False, writable=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    policies = ("Basic256Sha256_Sign", "Basic256Sha256_SignAndEncrypt", "Aes256Sha256RsaPss_SignAndEncrypt")
    with OpcServer(tmp_path_factory.mktemp("server"), policies, page=700) as running:
        yield running


@pytest.fixture
def plant(server, request):
    server.is_plain, server.login, server.writes = False, None, []
    with ExitStack() as stack:
        yield Plant(server, request.node.name, stack)


def test_an_old_history_comes_back_as_its_rows_in_batches(plant):
    plant.add("a", "b", "c")
    values = np.random.default_rng(0).normal(size=(7000, 3)).tolist()
    plant.feed((at(6 * row), dict(zip("abc", cells, strict=True))) for row, cells in enumerate(values))
    source = plant.source(wanted("a", "b", "c"))
    first = source.read(None)
    assert first.has_more and len(first.times) <= 5000
    assert rows(source) == [(at(6 * row), *cells) for row, cells in enumerate(values)]
    assert rows(source, at(6 * 6999)) == []


def test_rows_are_the_latest_of_each_window_with_every_tags_last_value(plant):
    plant.add("quick", "slow")
    plant.put(at(-500), slow=1.0)
    plant.feed((START + timedelta(seconds=second), {"quick": float(second)}) for second in range(12_000))
    plant.put(at(100.5), slow=2.0)
    ends = range(59, 12_000, 60)
    expected = [(START + timedelta(seconds=second), second, 1 + (second > 6030)) for second in ends]
    assert rows(plant.source(wanted("quick", "slow")), START) == expected
    assert rows(plant.source(wanted("quick", "slow", every=86_400)), START) == expected[-1:]


def test_a_status_that_is_not_good_is_a_word(plant):
    plant.add("a", "b")
    plant.put(at(0), a=1.0, b=1.0)
    plant.put(at(6), "UncertainSensorNotAccurate", a=2.0)
    plant.put(at(12), "GoodLocalOverride", a=3.0)
    source = plant.source(wanted("a", "b"))
    assert rows(source) == [(at(0), 1, 1), (at(6), "UncertainSensorNotAccurate", 1), (at(12), 3, 1)]
    for minute, time in ((13, at(0)), (14, None)):
        plant.put(time, "BadSensorFailure", b=1.0)
        plant.put(at(minute), a=4.0)
        assert rows(source, at(minute - 1)) == [(at(minute), 4, "BadSensorFailure")]


def test_no_row_is_given_half_way_through_a_moment(plant):
    plant.add("a", "b")
    plant.put(at(0), a=0.0, b=0.0)
    source = plant.source(wanted("a", "b"), settle=8)
    assert rows(source) == [(at(0), 0, 0)]
    plant.put(at(1), a=1.0)
    threading.Timer(0.2, lambda: plant.put(at(1), b=1.0)).start()
    assert rows(source, at(0)) == [(at(1), 1, 1)]


def test_a_server_fed_tag_by_tag_while_it_is_read_gives_each_row_once(plant):
    plant.add("a", "b", "c")
    expected = [(at(6 * row), row, row, row) for row in range(400)]
    plant.put(at(0), a=0.0, b=0.0, c=0.0)
    source, found = plant.source(wanted("a", "b", "c"), settle=0.5), []
    with ThreadPoolExecutor(1) as feeder:
        for row in range(1, 400):
            for tag in "abc":
                feeder.submit(plant.put, at(6 * row), **{tag: float(row)})
        eventually(lambda: found.extend(rows(source, found[-1][0] if found else None)) or found[-1][0] == at(6 * 399))
    assert found == expected


def test_a_clock_far_ahead_does_not_carry_the_cursor_off(plant):
    plant.add("a", "b")
    plant.put(at(0), a=0.0)
    plant.put(datetime(2099, 1, 1), b=5.0)
    source = plant.source(wanted("a", "b"))
    assert rows(source) == [(at(0), 0, 5)]
    plant.put(at(1), a=1.0)
    assert rows(source, at(0)) == [(at(1), 1, 5)]


def test_without_history_it_goes_on_from_the_present(plant):
    plant.add("a", "b", history=False)
    source = plant.source(wanted("a", "b"))
    assert rows(source, at(0)) == []
    plant.feed([(at(6), {"a": 1.0, "b": 1.0}), (at(12), {"a": 2.0})])
    assert rows(source, at(0)) == [(at(12), 2, 1)]
    before = datetime.now(UTC).replace(tzinfo=None)
    plant.put(None, a=3.0)
    [(time, *cells)] = rows(source, at(12))
    assert cells == [3, 1] and time >= before


def test_rows_that_passed_during_a_restart_are_read_from_history(tmp_path):
    with OpcServer(tmp_path) as server:
        link = OpcLink(**server.link(nodes=server.add("a")))
        server.put(at(0), a=0.0)
        with closing(OpcSource(link, wanted("a"))) as source:
            assert rows(source) == [(at(0), 0)]
            server.stop()
            with pytest.raises(ConnectionError):
                rows(source, at(0))
        server.feed((at(minute), {"a": float(minute)}) for minute in (1, 2, 3))
        server.start()
        with closing(OpcSource(link, wanted("a"))) as source:
            assert rows(source, at(0)) == [(at(1), 1), (at(2), 2), (at(3), 3)]


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ConnectionError, match=r"127\.0\.0\.1"):
        Session(OpcLink(opcua=f"opc.tcp://127.0.0.1:{silent.getsockname()[1]}", prefix="s=", timeout=0.2))


def test_results_are_not_carried_and_may_be_late_or_corrected(plant):
    plant.add("si", "s")
    plant.feed([(at(0), {"si": 0.1}), (at(60), {"si": 0.4}), (at(90), {"s": 0.03})])
    source = plant.source(wanted("si", "s", are_results=True))
    assert rows(source, at(0)) == [(at(60), 0.4, None), (at(90), None, 0.03)]
    plant.feed([(at(60), {"si": 0.5}), (at(30), {"si": 0.3})])
    assert rows(source, at(0)) == [(at(30), 0.3, None), (at(60), 0.5, None), (at(90), None, 0.03)]
    assert not source.read(np.datetime64(at(0))).is_whole


def test_nodes_are_found_by_key_prefix_or_namespace(plant):
    node = plant.add("FIC101", "b")["FIC101"].replace("ns=2", "nsu=urn:softgauge:simulator:tags")
    plant.put(at(0), FIC101=1.0, b=2.0)
    source = plant.source(wanted("air_flow", "b", "spare", needed=["air_flow", "b"]), nodes={"Air Flow": node})
    assert source.read(None).cells == {"air_flow": [1], "b": [2]}
    with pytest.raises(InputError, match=r"no variable 'ns=2;s=.*\.c' for 'c'"):
        plant.source(wanted("b", "c"))
    with pytest.raises(InputError, match="no column 'c'"):
        plant.source(wanted("b", "c"), prefix=None, nodes={"b": node})
    with pytest.raises(InputError, match="'FIC101' is no node id"):
        plant.source(wanted("b"), nodes={"b": "FIC101"})


def test_an_estimate_goes_out_with_its_code_and_time(plant):
    nodes = plant.outputs("si_pred", kind="Float") | plant.outputs("status", "note", kind="String")
    output = plant.output(nodes=nodes | plant.outputs("time", kind="DateTime"))
    for minute, (value, status, is_stale, shown) in enumerate(
        [
            (0.5, "good", False, (0.5, "Good")),
            (0.25, "uncertain", False, (0.25, "Uncertain")),
            (0.5, "uncertain", True, (0.5, "UncertainLastUsableValue")),
            (0.5, "bad", True, (None, "Bad")),
            (None, "good", False, (None, "Bad")),
        ]
    ):
        output.show(estimate(minute, value, status), is_stale)
        assert plant.shown("si_pred") == (*shown, at(minute).replace(tzinfo=UTC))
        assert plant.shown("status").value == status
    assert plant.shown("time").value == at(4).replace(tzinfo=UTC)


def test_a_newer_real_value_is_kept(plant):
    output = plant.output(nodes=plant.outputs("si_pred") | plant.outputs("status", kind="String"))
    plant.put(at(99), si_pred=0.0)
    output.show(estimate(1, 0.5), False)
    assert plant.shown("si_pred").value == 0.5
    plant.put(at(99), si_pred=0.7)
    output.show(estimate(2, 0.6, "uncertain"), False)
    assert (plant.shown("si_pred").value, plant.shown("status").value) == (0.7, "good")


def test_plain_values_never_pass_for_good_ones(plant):
    plant.server.is_plain = True
    nodes = plant.outputs("si_pred")
    plant.output(nodes=nodes).show(estimate(0, 0.5), False)
    assert plant.shown("si_pred").value == 0.5
    plant.output(nodes=nodes).show(estimate(0, 0.5, "uncertain"), True)
    assert math.isnan(plant.shown("si_pred").value)
    plant.server.writes.clear()
    output = plant.output(nodes=nodes | plant.outputs("status", kind="Int16"))
    output.show(estimate(1, 9.0, "bad"), False)
    output.show(estimate(2, 0.5), False)
    assert [value for _, value in plant.server.writes] == [2, 9.0, 0.5, 0]
    with pytest.raises(InputError, match="give 'status' a node"):
        plant.output(nodes=plant.outputs("si_lo", kind="Int16")).show(estimate(3, 9.0, "bad"), False)


@pytest.mark.parametrize(("kind", "first", "beats"), [("Byte", 254, [255, 0, 1]), ("Boolean", True, [0, 1, 0])])
def test_the_heartbeat_wraps_within_its_type(plant, kind, first, beats):
    node = plant.outputs("beat", kind=kind)["beat"]
    plant.put(at(0), beat=first)
    output = plant.output(heartbeat=node)
    for _ in beats:
        output.show(None, True)
    assert [value for _, value in plant.server.writes] == beats


def test_a_wrong_output_is_named(plant):
    node = plant.add("locked")["locked"]
    with pytest.raises(InputError, match="Did you mean 'si_pred'"):
        plant.output(nodes={"si_prd": node})
    with pytest.raises(InputError, match="holds a Double, and cannot take 'note'"):
        plant.output(nodes={"note": node})
    with pytest.raises(InputError, match="given for both"):
        plant.output(nodes={"si_pred": node}, heartbeat=node.replace("ns=2", "ns=02"))
    with pytest.raises(InputError, match=r"'si_pred' to .*locked': Bad"):
        plant.output(nodes={"si_pred": node}).show(estimate(0, 0.5), False)


def test_an_inputs_node_is_never_an_output(plant, tmp_path):
    nodes = plant.outputs("a", "out")
    source = plant.link(prefix=plant.prefix, opcua=plant.server.url.replace("127.0.0.1", "localhost"))
    sources = [(source, wanted("a"))]
    refuse_writing_inputs(sources, plant.link(nodes={"si_pred": nodes["out"]}))
    with pytest.raises(InputError, match="is read as 'a'"):
        refuse_writing_inputs(
            sources, plant.link(heartbeat=nodes["a"].replace("ns=2", "nsu=urn:softgauge:simulator:tags"))
        )
    with OpcServer(tmp_path) as other:
        other.add(nodes["a"].removeprefix("ns=2;s="))
        refuse_writing_inputs(sources, OpcLink(**other.link(nodes={"si_pred": nodes["a"]})))


def test_many_jobs_share_one_private_key_and_the_best_policy(plant, tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTGAUGE_HOME", str(tmp_path))

    def connect(security):
        with closing(Session(plant.link(prefix="s=", security=security))) as session:
            policy = session.client.security_policy
            return policy.URI.partition("#")[2], policy.Mode.name, policy.host_certificate

    found = set(ThreadPoolExecutor(6).map(connect, ["encrypt", "sign"] * 3))
    ours = (tmp_path / "opcua" / "softgauge.der").read_bytes()
    assert found == {("Aes256_Sha256_RsaPss", "SignAndEncrypt", ours), ("Basic256Sha256", "Sign", ours)}
    assert (tmp_path / "opcua" / "softgauge-key.pem").stat().st_mode & 0o077 == 0


def test_a_server_without_security_must_be_asked_for_and_no_password_is_logged(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("OPC_PASSWORD", "right-horse")
    with OpcServer(tmp_path, ["NoSecurity"], login=("ann", "right-horse")) as server:
        link = server.link(prefix="s=", user="ann", password="${OPC_PASSWORD}")
        with pytest.raises(InputError, match='security = "none"'):
            Session(OpcLink(**link))
        caplog.set_level(logging.DEBUG)
        Session(OpcLink(**link, security="none")).close()
        wrong = OpcLink(**link | {"password": "wrong-horse"}, security="none")
        with pytest.raises(InputError, match="Check 'user' and 'password'") as refusal:
            Session(wrong)
    logged = [record.getMessage() for record in caplog.records if not record.name.startswith("asyncua.server")]
    assert "horse" not in f"{logged}{refusal.value}{wrong!r}"


def test_a_password_goes_over_a_secure_channel(plant):
    plant.server.login = ("ann", "right-horse")
    Session(plant.link(prefix="s=", user="ann", password="right-horse")).close()
    with pytest.raises(InputError, match="keys of their own"):
        Session(plant.link(prefix="s=", opcua=plant.server.url.replace("//", "//ann:right-horse@")))


def test_distrust_on_either_side_comes_with_its_cure(tmp_path, monkeypatch):
    async def distrust(*_):
        raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)

    monkeypatch.setenv("SOFTGAUGE_HOME", str(tmp_path / "home"))
    with OpcServer(tmp_path, validator=distrust) as server:
        link = OpcLink(**server.link(prefix="s="))
        with pytest.raises(InputError, match=r"BadCertificateUntrusted.* trust .*softgauge\.der"):
            Session(link)
        server.stop()
        (tmp_path / "server.der").rename(tmp_path / "old.der")
        server.validator = None
        server.start()
        [pinned] = (tmp_path / "home" / "opcua" / "servers").iterdir()
        with pytest.raises(InputError, match=f"{pinned.name}.*delete it"):
            Session(link)
        with pytest.raises(InputError, match=r"not the one in .*old\.der"):
            Session(link.model_copy(update={"server_certificate": Path("old.der")}).located(tmp_path))
        pinned.unlink()
        Session(link).close()


def test_the_furnace_goes_on_from_its_past():
    with FurnaceServer() as furnace, ExitStack() as stack:
        past, assays = (
            frame.assign(time=frame.time.dt.tz_localize(None)) for frame in (furnace.history, furnace.laboratory)
        )
        process = stack.enter_context(
            closing(OpcSource(OpcLink(**furnace.process), wanted(*past.columns[1:], every=1)))
        )
        lab = stack.enter_context(closing(OpcSource(OpcLink(**furnace.lab), wanted("si", are_results=True))))
        output = stack.enter_context(closing(OpcOutput(OpcLink(**furnace.write), COLUMNS | {"si_hi": float})))
        found = eventually(lambda: (found := rows(process))[len(past) :] and found)
        assert found[: len(past)] == list(past.itertuples(index=False, name=None))
        assert set(np.diff([row[0] for row in found])) == {timedelta(seconds=1)}
        assert rows(lab)[:150] == list(assays.itertuples(index=False, name=None))
        output.show(estimate(0, 0.5, "uncertain") | {"si_hi": 0.6}, False)
        assert furnace.shown("si_pred")[:2] == (0.5, "Uncertain") and furnace.shown("heartbeat").value == 1

"""A real OPC UA server on loopback, with history."""

from dataclasses import replace
from datetime import UTC, datetime

from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.address_space import AttributeService
from asyncua.server.history import HistoryDict
from asyncua.sync import ThreadLoop

from softgauge.simulators.furnace_server import PREFIX, Shown, free_url, node_named, secure_server

ENCRYPTED = ("Basic256Sha256_SignAndEncrypt",)


class OpcServer:
    """Serves inside `with`. A node's id is "ns=2;s=" and its name. Values and history outlast `stop` and `start`.

    `page` is how many values of history it gives at once. `login` is a user and a password. `validator` is asyncua's
    check of a client's certificate. `writes` lists what clients wrote, and with `is_plain` they can write only values.
    """

    def __init__(self, folder, policies=ENCRYPTED, login=None, validator=None, page=10_000):
        self.folder, self.policies, self.login, self.validator = folder, policies, login, validator
        self.url, self.writes, self.is_plain = free_url(), [], False
        self._history, self._nodes, self._server, self._loop = HistoryDict(page), {}, None, ThreadLoop()

    def __enter__(self):
        self._loop.start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.stop()

    def start(self):
        self._loop.post(self._start())

    def stop(self):
        if server := self._server:
            self._server = None
            self._loop.post(server.stop())

    def link(self, **keys):
        return {"opcua": self.url, **keys}

    def add(self, *names, kind="Double", history=True, writable=False):
        """Empty nodes. Gives their ids by name."""
        for name in names:
            self._nodes[name] = {"kind": kind, "history": history, "writable": writable, "value": None}
            if history:
                self._loop.post(self._history.new_historized_node(node_named(name), None))
            self._loop.post(self._add(name))
        return {name: PREFIX + name for name in names}

    def put(self, time, code="Good", **values):
        self.feed([(time, values)], code)

    def feed(self, rows, code="Good"):
        """Each row is a source time, in UTC if it has no zone, and values by name. It works while stopped too."""
        self._loop.post(self._feed(rows, ua.StatusCode(getattr(ua.StatusCodes, code))))

    def shown(self, name):
        held = self._server.read_attribute_value(node_named(name))
        return Shown(held.Value.Value, held.StatusCode.name, held.SourceTimestamp)

    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if self.login in (None, (username, password)) else None

    async def _start(self):
        self._server = server = await secure_server(self.url, self.folder)
        server.set_security_policy([ua.SecurityPolicyType[name] for name in self.policies])
        server.set_certificate_validator(self.validator)
        server.iserver.set_user_manager(self)
        server.iserver.history_manager.set_storage(self._history)
        server.iserver.attribute_service = _Attributes(server.iserver.aspace, self)
        for name in self._nodes:
            await self._add(name)
        await server.start()

    async def _add(self, name):
        about = self._nodes[name]
        kind = ua.NodeId(ua.VariantType[about["kind"]].value)
        node = await self._server.nodes.objects.add_variable(node_named(name), name, ua.Variant(), datatype=kind)
        await node.set_writable(about["writable"])
        await node.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(about["history"]))
        node_data = self._server.iserver.aspace[node.nodeid]  # a write would refuse an empty value
        node_data.attributes[ua.AttributeIds.Value].value = about["value"] or ua.DataValue()

    async def _feed(self, rows, code):
        for time, values in rows:
            at = time and (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))
            for name, value in values.items():
                about = self._nodes[name]
                held = ua.Variant(value, ua.VariantType[about["kind"]])
                about["value"] = ua.DataValue(held, code, at, datetime.now(UTC))
                if about["history"] and at:
                    await self._history.save_node_value(node_named(name), about["value"])
                if self._server:
                    await self._server.write_attribute_value(node_named(name), about["value"])


class _Attributes(AttributeService):
    def __init__(self, space, owner):
        super().__init__(space)
        self._owner = owner

    async def write(self, params, user):
        if user.role == UserRole.Admin:
            return await super().write(params, user)
        return [await self._write_one(item, user) for item in params.NodesToWrite]

    async def _write_one(self, item, user):
        value, name = item.Value, item.NodeId.Identifier
        if self._owner.is_plain:
            if value.SourceTimestamp or not value.StatusCode.is_good():
                return ua.StatusCode(ua.StatusCodes.BadWriteNotSupported)
            item = replace(item, Value=replace(value, SourceTimestamp=datetime.now(UTC)))
        [result] = await super().write(ua.WriteParameters([item]), user)
        if result.is_good():
            self._owner.writes.append((name, value.Value.Value))
            self._owner._nodes[name]["value"] = self._aspace.read_attribute_value(item.NodeId, item.AttributeId)
        return result

"""A session with a server, whose calls block and time out."""

import asyncio
import logging
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import unquote, urlparse

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from asyncua.sync import ThreadLoop

from softgauge.links.opcua import certificates
from softgauge.links.secrets import expanded, secret, without_secrets
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.opcua import OpcLink

T = TypeVar("T")

_MODES = {"encrypt": ua.MessageSecurityMode.SignAndEncrypt, "sign": ua.MessageSecurityMode.Sign}
_POLICIES = (  # the best first, and none that the standard has withdrawn
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
    security_policies.SecurityPolicyBasic256Sha256,
)
_KEEP_ALIVE, _SESSION_LIFE = 20, 120  # seconds; a killed job holds one of the server's few sessions for that long

# It would log whole requests, with the password. What goes wrong reaches us as an error.
logging.getLogger("asyncua.client").setLevel(logging.CRITICAL + 1)

# One for all sessions, since each loop costs a thread and three open files.
_LOOP = ThreadLoop(timeout=None)
_LOOP.daemon = True
_LOOP.start()


class RefusedError(ConnectionError):
    """The server answered with a bad status code."""

    def __init__(self, address: str, code: str) -> None:
        super().__init__(f"{address} answered {code}.")
        self.code = code


class Session:
    def __init__(self, link: OpcLink) -> None:
        url = expanded(link.opcua)
        self._link, self.address = link, _address(url)
        self.client = Client(url, link.timeout, _KEEP_ALIVE)
        self.client.name = self.client.description = "softgauge"
        self.client.session_timeout = 1000 * _SESSION_LIFE
        if link.user:
            self.client.set_user(expanded(link.user))
        if link.password:
            self.client.set_password(secret(expanded(link.password.get_secret_value())))
        with self.closed_on_error():
            self._connect()
            self._namespaces = self.call(self.client.get_namespace_array())

    def call(self, request: Coroutine[Any, Any, T]) -> T:
        try:
            return _LOOP.post(asyncio.wait_for(request, self._link.timeout))
        except ua.UaStatusCodeError as error:
            raise RefusedError(self.address, ua.StatusCode(error.code).name) from None
        except (OSError, ua.UaError) as error:
            cause = without_secrets(str(error)) or f"no answer within {self._link.timeout:g} seconds"
            raise ConnectionError(f"The link to {self.address} failed: {cause}") from None

    def read(self, nodes: Iterable[ua.NodeId], attribute: int = ua.AttributeIds.Value) -> list[ua.DataValue]:
        asked = [ua.ReadValueId(NodeId=node, AttributeId=attribute) for node in nodes]
        request = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Both, NodesToRead=asked)
        return self.call(self.client.uaclient.read(request)) if asked else []

    def write(self, values: Mapping[ua.NodeId, ua.DataValue]) -> list[ua.StatusCode]:
        return self.call(self.client.uaclient.write_attributes(list(values), list(values.values()))) if values else []

    def node(self, text: str) -> ua.NodeId | None:
        """One id for all spellings of a node, or None if the server lacks its namespace."""
        try:
            parsed = ua.NodeId.from_string(text)
        except ua.UaError:
            raise InputError(f"'{text}' is no node id. Write one like 'ns=2;s=FIC101.PV' or 'ns=2;i=7'.") from None
        if not (uri := getattr(parsed, "NamespaceUri", None)):
            return ua.NodeId(parsed.Identifier, parsed.NamespaceIndex)
        places = (at for at, known in enumerate(self._namespaces) if known in (uri, unquote(uri)))
        return next((ua.NodeId(parsed.Identifier, ua.Int16(at)) for at in places), None)

    def variables(self, texts: Mapping[str, str], optional: Iterable[str] = ()) -> dict[str, ua.NodeId]:
        """The node of each name. Only the optional ones may be missing, and no two may be the same."""
        nodes = {name: node for name, text in texts.items() if (node := self.node(text)) is not None}
        kinds = dict(zip(nodes, self.read(nodes.values(), ua.AttributeIds.NodeClass), strict=True))
        nodes = {name: node for name, node in nodes.items() if kinds[name].to_python() == ua.NodeClass.Variable}
        if missing := sorted(texts.keys() - nodes.keys() - set(optional)):
            raise InputError(f"{self.address} has no variable {listed(map(texts.get, missing))} for {listed(missing)}.")
        names: dict[ua.NodeId, str] = {}
        for name, node in nodes.items():
            if names.setdefault(node, name) != name:
                raise InputError(f"The node '{texts[name]}' is given for both '{names[node]}' and '{name}'.")
        return nodes

    def close(self) -> None:
        with suppress(ConnectionError):
            self.call(self._disconnect())

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    async def _disconnect(self) -> None:
        try:
            await self.client.disconnect()
        finally:
            self.client.disconnect_socket()

    def _connect(self) -> None:
        endpoints = self.call(self.client.connect_and_get_server_endpoints())
        distrust = ""
        if self._link.security != "none":
            distrust = f" If it does not trust us yet, have its keeper trust {self._secure(endpoints)}."
        elif all(endpoint.SecurityMode != ua.MessageSecurityMode.None_ for endpoint in endpoints):
            raise InputError(f"{self.address} takes only secure connections. Leave out 'security'.")
        try:
            self.call(self.client.connect())
        except RefusedError as error:
            if error.code.startswith(("BadUser", "BadIdentity")):
                raise InputError(f"{error} Check 'user' and 'password'.{distrust}") from None
            if error.code.startswith(("BadCertificate", "BadSecurity")):
                raise InputError(f"{error}{distrust}") from None
            raise
        except ConnectionError as error:  # some servers just hang up on a stranger
            raise ConnectionError(f"{error}.{distrust}") from None

    def _secure(self, endpoints: list[ua.EndpointDescription]) -> str:
        """Take the best policy that both have. Gives the file of our certificate."""
        link, mode = self._link, _MODES[self._link.security]
        offered = {endpoint.SecurityPolicyUri: endpoint for endpoint in endpoints if endpoint.SecurityMode == mode}
        if not (policy := next((policy for policy in _POLICIES if policy.URI in offered), None)):
            raise InputError(
                f"{self.address} offers no connection in the mode {mode.name} with Basic256Sha256 or better. "
                'Turn that on in the server, or accept the risk with security = "sign" or security = "none".'
            )
        theirs = certificates.trusted(link, self.address, uacrypto.x509_from_der(offered[policy.URI].ServerCertificate))
        ours, key = certificates.own_files(link)
        self.client.application_uri = certificates.application_uri(ours)
        try:
            self.call(self.client.set_security(policy, ours, key, server_certificate=theirs, mode=mode))
        except (ConnectionError, TypeError, ValueError):
            raise InputError(f"{ours} and {key} must be .pem or .der files, and the key have no password.") from None
        return str(ours)


def _address(url: str) -> str:
    with suppress(ValueError):
        parts = urlparse(url)
        if parts.scheme == "opc.tcp" and parts.hostname and parts.port and "@" not in parts.netloc:
            return f"{parts.hostname}:{parts.port}"
    raise InputError("Write 'opcua' like opc.tcp://host:4840. A 'user' and a 'password' have keys of their own.")

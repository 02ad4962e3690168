"""No output goes to a node that is read as an input."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from asyncua import ua

from softgauge.links.contract import Wanted
from softgauge.links.opcua.output import output_nodes
from softgauge.links.opcua.session import Session
from softgauge.links.opcua.source import input_nodes
from softgauge.schemas.errors import InputError
from softgauge.schemas.opcua import OpcLink

_IDENTITY = (ua.ObjectIds.Server_ServerArray, ua.ObjectIds.Server_ServerStatus_StartTime)


def refuse_writing_inputs(sources: Sequence[tuple[OpcLink, Wanted]], output: OpcLink) -> None:
    """A source's server is asked who it is only if one of its ids is also among the output's."""
    with closing(Session(output)) as session:
        written = set(session.variables(output_nodes(output)).values())
        for link, wanted in sources:
            inputs = [*input_nodes(link, wanted).items(), *link.nodes.items()]
            shared = next(((tag, text) for tag, text in inputs if session.node(text) in written), None)
            if shared and (link.opcua == output.opcua or _is_same_server(link, session)):
                tag, text = shared
                raise InputError(f"The node '{text}' is read as '{tag}', so nothing may be written to it.")


def _is_same_server(link: OpcLink, session: Session) -> bool:
    """One server has many addresses, and two may have one name. Its name and the time of its start tell it."""
    with closing(Session(link)) as other:
        return _identity(other) == _identity(session)


def _identity(session: Session) -> list[Any]:
    return [value.to_python() for value in session.read(ua.NodeId(ua.Int32(number)) for number in _IDENTITY)]

"""OPC UA servers as sources and outputs."""

from importlib.util import find_spec

from softgauge.schemas.errors import InputError

if find_spec("asyncua") is None:
    raise InputError("OPC UA needs the extra 'opcua': pip install 'softgauge[opcua]'")

from softgauge.links.opcua.guard import refuse_writing_inputs

__all__ = ["refuse_writing_inputs"]

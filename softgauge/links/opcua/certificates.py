"""Our own certificate, and those of the servers that we trust."""

import re
import socket
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from filelock import FileLock

from softgauge.schemas.errors import InputError
from softgauge.schemas.opcua import OpcLink
from softgauge.workspace import Workspace

_DAYS_VALID = 20 * 365  # a new certificate would stop every job until somebody trusts it


def own_files(link: OpcLink) -> tuple[Path, Path]:
    """The certificate and its key."""
    if link.certificate and link.private_key:
        return link.certificate, link.private_key
    folder = Workspace().folder("opcua")
    certificate, key_file = folder / "softgauge.der", folder / "softgauge-key.pem"
    with _lock():
        if not (certificate.exists() and key_file.exists()):
            key, host = cert_gen.generate_private_key(), socket.gethostname()
            names = [x509.UniformResourceIdentifier(f"urn:{host}:softgauge"), x509.DNSName(host)]
            uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
            made = cert_gen.generate_self_signed_app_certificate(key, "softgauge", {}, names, uses, _DAYS_VALID)
            certificate.unlink(missing_ok=True)
            _keep(key_file, cert_gen.dump_private_key_as_pem(key), 0o600)
            _keep(certificate, made.public_bytes(Encoding.DER))
    return certificate, key_file


def application_uri(certificate: Path) -> str:
    """Servers refuse a client that calls itself otherwise than its certificate does."""
    try:
        names = _load(certificate).extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except (x509.ExtensionNotFound, IndexError):
        raise InputError(f"{certificate} has no URI among its alternative names, which OPC UA needs.") from None


def trusted(link: OpcLink, address: str, shown: x509.Certificate) -> bytes:
    """The certificate that a server shows, if it is the one that the link names or that it showed first."""
    known, cure = link.server_certificate, "put the new one in its place"
    if known is None:
        known, cure = Workspace().folder("opcua", "servers") / (re.sub(r"[^\w.]", "-", address) + ".der"), "delete it"
        with _lock():
            if not known.exists():
                _keep(known, shown.public_bytes(Encoding.DER))
    if _load(known) != shown:
        raise InputError(
            f"The certificate of {address} is not the one in {known}. If the server's keeper has changed it, {cure}."
        )
    return shown.public_bytes(Encoding.DER)


def _load(path: Path) -> x509.Certificate:
    try:
        content = path.read_bytes()
        return (x509.load_pem_x509_certificate if b"-----BEGIN" in content else x509.load_der_x509_certificate)(content)
    except (OSError, ValueError):
        raise InputError(f"{path} cannot be read as a certificate.") from None


def _keep(path: Path, content: bytes, mode: int = 0o644) -> None:
    scratch = path.with_suffix(".new")
    scratch.touch(mode)
    scratch.write_bytes(content)
    scratch.replace(path)


def _lock() -> FileLock:
    return FileLock(Workspace().folder("locks") / "opcua.lock", timeout=60)

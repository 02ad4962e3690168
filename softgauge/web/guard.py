"""Who may see the plant's page, and which requests may change anything."""

import secrets
from base64 import b64decode
from contextlib import suppress

from fastapi import HTTPException, Request

from softgauge.processes.process import LOCAL_HOSTS

MOST_BYTES = 500_000_000


def admit(request: Request, password: str | None) -> None:
    headers = request.headers
    if password and not secrets.compare_digest(_password_in(headers.get("authorization", "")), password.encode()):
        challenge = {"WWW-Authenticate": 'Basic realm="softgauge", charset="UTF-8"'}
        raise HTTPException(401, "This page needs its password. Give it with any user name.", challenge)
    if not password and request.url.hostname not in LOCAL_HOSTS:  # a site could reach the port under its own name
        raise HTTPException(403, "Without a password, this page answers only on its own machine. Open it there.")
    if request.method not in ("GET", "HEAD"):
        if is_from_another_site(request):
            raise HTTPException(403, "Another site sent this request, so nothing was done. Use the page's own forms.")
        if not (size := headers.get("content-length", "")).isdecimal() or int(size) > MOST_BYTES:
            limit = f"An upload must state its size, which is {MOST_BYTES // 10**6} MB at most."
            raise HTTPException(413, f"{limit} Run a larger file from the command line.")


def is_from_another_site(request: Request) -> bool:
    """Browsers say where a request comes from. Other programs do not, and no site can make them send one."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return bool(origin and origin.partition("://")[2] != request.headers.get("host"))


def _password_in(authorization: str) -> bytes:
    with suppress(ValueError):
        return b64decode(authorization.removeprefix("Basic ")).partition(b":")[2]
    return b""

"""Prefect's server, with requests that wait for SQLite where they would fail with status 503.

Prefect begins most transactions as readers. SQLite refuses such a one at once when it comes to write, if another has
written meanwhile. One that begins as a writer waits for its turn.
"""

from contextvars import ContextVar
from typing import Any

from prefect.server.api import server
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import PREFECT_API_DATABASE_CONNECTION_URL
from starlette.types import ASGIApp, Receive, Scope, Send

# Prefect's own services try again by themselves, and should not hold the database while they only read.
_is_request = ContextVar("is_request", default=False)


class _Queueing(AioSqliteConfiguration):
    def begin_transaction(self, session: Any, with_for_update: bool = False) -> Any:
        return super().begin_transaction(session, with_for_update or _is_request.get())


def create_app() -> ASGIApp:
    if (url := PREFECT_API_DATABASE_CONNECTION_URL.value()).startswith("sqlite"):
        set_database_config(_Queueing(url))
    prefect = server.create_app()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        _is_request.set(scope["type"] == "http")
        await prefect(scope, receive, send)

    return app

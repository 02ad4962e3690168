"""The HTTP endpoint. It follows the champion without a restart."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from softgauge.live.champions import Champion
from softgauge.live.desk import Desk, Taken
from softgauge.model.aims import Limits
from softgauge.model.explaining import explained
from softgauge.model.intake import cells_of
from softgauge.model.model import Model, Work
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import explain as mistakes
from softgauge.tables.limits import LIMITS
from softgauge.web.description import docs_page, example_rows, row_schemas
from softgauge.web.guard import is_from_another_site

MAX_BODY_BYTES = 10_000_000
MAX_ROWS = 10_000
_POLL_SECONDS = 2
_QUICK_ROWS = 20
_JSON = "application/json"
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class Question(BaseModel):
    rows: list[dict[str, Any]] = Field(min_length=1)
    aim: dict[str, float]
    move: list[str] | dict[str, Limits | None] = []


_ROWS, _QUESTION = TypeAdapter(list[dict[str, Any]]), TypeAdapter(Question)


def create_app(name: str, token: str | None) -> FastAPI:
    champion = Champion(name)
    desk, reign = Desk(champion), champion.refresh()

    def refresh() -> None:
        nonlocal reign
        try:
            reign = champion.refresh()
        except Exception as error:  # a store that is down must not take the model down
            logging.getLogger("uvicorn.error").warning("Version %d stays in use: %s", reign.version, error)

    @asynccontextmanager
    async def following(_: FastAPI) -> AsyncIterator[None]:
        async def follow() -> None:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                await run_in_threadpool(refresh)

        task = asyncio.create_task(follow())
        yield
        task.cancel()

    # FastAPI's own docs pages load their scripts from the internet, so /docs is ours.
    app = FastAPI(title=f"softgauge: {name}", lifespan=following, docs_url=None, redoc_url=None, openapi_url=None)
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": str(error)}, 422))
    app.add_exception_handler(Taken, lambda _, error: JSONResponse({"detail": str(error)}, 409))
    if not token:  # else a web page could reach this port under a name of its own
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost", "[::1]"])

    def is_admitted(request: Request) -> bool:
        given = request.headers.get("authorization", "").encode("latin-1")
        return not token or secrets.compare_digest(given, f"Bearer {token}".encode())

    def admit(request: Request) -> None:
        if not is_admitted(request):
            raise HTTPException(401, "Send the header 'Authorization: Bearer TOKEN'.", _CHALLENGE)

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        """The version in use."""
        return {"status": "ok", "name": name, "version": reign.version}

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        """A list of rows in, a list of rows out. A row that cannot be scored has nulls and a note."""
        admit(request)
        rows, (version, _, model) = await _rows(request), reign
        body = _answer(model, rows) if len(rows) <= _QUICK_ROWS else await run_in_threadpool(_answer, model, rows)
        return Response(body, media_type=_JSON, headers={"X-Model-Version": str(version)})

    @app.get("/drivers")
    async def drivers(request: Request) -> Response:
        """By target: the inputs that drive it, the strongest first."""
        admit(request)
        return _json(reign.model.drivers)

    @app.post("/explain")
    async def explain(request: Request) -> Response:
        """As /predict, with the parts that add up to each prediction, and a sentence."""
        admit(request)
        rows, model = await _rows(request), reign.model
        return Response(await run_in_threadpool(_answer, model, rows, partial(explained, model)), media_type=_JSON)

    @app.post("/advise")
    async def advise(request: Request) -> Response:
        """The least moves that reach the aims, for each row, or for the latest of a history."""
        admit(request)
        asked = await _parsed(
            request, _QUESTION, 'an object such as {"rows": […], "aim": {"kappa": 20}, "move": ["steam"]}'
        )
        advice = await run_in_threadpool(reign.model.advise, _checked(asked.rows), asked.aim, asked.move)
        return _json(advice.to_dict("records"))

    def admit_change(request: Request) -> None:
        admit(request)
        if is_from_another_site(request):
            raise HTTPException(403, "A page of another site may not change the history.")

    @app.post("/readings")
    async def readings(request: Request, line: str | None = None) -> Response:
        """Rows of the history, each with its time. They are kept, and their estimates come back."""
        admit_change(request)
        rows = await _rows(request)
        return _json(await run_in_threadpool(desk.take_readings, rows, line) if rows else [])

    @app.post("/results")
    async def results(request: Request, line: str | None = None, job: str | None = None) -> dict[str, int]:
        """Results, each with its sampling time. Another for that time corrects it, and null withdraws it."""
        admit_change(request)
        return {"taken": await run_in_threadpool(desk.take_results, await _rows(request), line, job)}

    @app.get("/estimate")
    def estimate(request: Request, line: str | None = None, job: str | None = None) -> Response:
        """The newest estimate. A stale one is never good."""
        admit(request)
        if not (found := desk.estimate(line, job)):
            raise HTTPException(404, "There is no estimate yet. Send readings to POST /readings.")
        return _json(found)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi(request: Request) -> dict[str, Any]:
        admit(request)
        given, answered = ({"content": {"application/json": {"schema": s}}} for s in row_schemas(reign.model))
        document = app.openapi()
        operation = document["paths"]["/predict"]["post"]
        example = {**given["content"][_JSON], "example": example_rows(reign.model)}
        operation["requestBody"] = {"required": True, "content": {_JSON: example}}
        question = {"content": {_JSON: {"schema": _QUESTION.json_schema()}}}
        document["paths"]["/advise"]["post"]["requestBody"] = {"required": True, **question}
        for path in ("/explain", "/readings", "/results"):
            document["paths"][path]["post"]["requestBody"] = {"required": True, **given}
        operation["responses"]["200"] |= answered
        operation["responses"] |= {"413": {"description": "Too large"}, "422": {"description": "Wrong rows"}}
        return document

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        if not is_admitted(request):
            return HTMLResponse(docs_page(None), 401, _CHALLENGE)
        return HTMLResponse(docs_page(reign.model))

    return app


def _json(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type=_JSON)


async def _rows(request: Request) -> list[dict[str, Any]]:
    return _checked(await _parsed(request, _ROWS, "a JSON list of rows"))


async def _parsed(request: Request, form: TypeAdapter, described: str) -> Any:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"A body may have {MAX_BODY_BYTES:,} bytes at most.")
    try:
        return form.validate_json(body)
    except ValidationError as error:
        raise InputError(f"The body must be {described}. {mistakes(error).strip()[:300]}") from None


def _checked(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if len(rows) > MAX_ROWS or len({key for row in rows for key in row}) > LIMITS["columns"]:
        raise HTTPException(413, f"A request may have {MAX_ROWS:,} rows and {LIMITS['columns']:,} columns at most.")
    if nested := [key for row in rows for key, cell in row.items() if isinstance(cell, list | dict)]:
        raise InputError(f"'{nested[0]}' must be a number, text or null.")
    return rows


def _answer(model: Model, rows: list[dict[str, Any]], work: Work | None = None) -> bytes:
    if not rows:
        return b"[]"
    columns = model.answer(model.intake.select(cells_of(rows)), model.plants_clock, work)
    records = zip(*(cells.tolist() for cells in columns.values()), strict=True)
    return to_json([dict(zip(columns, record, strict=True)) for record in records], inf_nan_mode="null")

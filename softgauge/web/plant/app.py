"""The page's addresses. Runs go through Prefect's deployments, and so into MLflow."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import Annotated, Any
from urllib.parse import quote
from uuid import UUID

import httpx
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader
from mlflow.exceptions import MlflowException
from plotly.offline import get_plotlyjs
from starlette.exceptions import HTTPException as Refusal

from softgauge.live.champions import Champion
from softgauge.live.desk import Desk
from softgauge.live.store import job_stores
from softgauge.processes.addresses import mlflow_page
from softgauge.processes.submissions import Prefect
from softgauge.report.drivers import drivers_section
from softgauge.report.page import Page, templates
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import BUILT_IN
from softgauge.tracking.history import versions
from softgauge.tracking.registry import find_version, model_names
from softgauge.tracking.store import client
from softgauge.web.guard import admit
from softgauge.web.plant.models import fields_of, report_of, sentences_in, verdict_of, what_if
from softgauge.web.plant.sensors import model_of, sensor_of
from softgauge.web.plant.uploads import Upload, outputs_of, tasks_of
from softgauge.workspace import Workspace

_LATEST_RUNS = 8
_APART = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads"}  # a report cannot act as the page

routes, _prefect = APIRouter(), cache(Prefect)


async def _form(request: Request) -> dict[str, Any]:
    return dict(await request.form(max_files=8, max_fields=20_000))


Form = Annotated[dict[str, Any], Depends(_form)]


def create_app() -> FastAPI:
    app, password = FastAPI(docs_url=None, redoc_url=None, openapi_url=None), Workspace().password

    @app.middleware("http")
    async def guarded(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            admit(request, password)
        except HTTPException as refusal:
            return _fault(refusal.detail, refusal.status_code, refusal.headers)
        response = await answer(request)
        response.headers.update({"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"})
        return response

    absent = "There is no such page. Go on from the plant's page."
    faults: dict[Any, Callable[[Any], Response]] = {
        InputError: lambda error: _fault(str(error), 422),
        RequestValidationError: lambda _: _fault(absent, 404),
        Refusal: lambda error: _fault(absent if error.status_code == 404 else error.detail, error.status_code),
        httpx.HTTPError: lambda _: _fault("Prefect has not answered, or knows no such run. Try again shortly.", 502),
        OSError: lambda error: _fault(f"The server has failed: {error}. Tell whoever runs it.", 500),
    }
    for kind, answer in faults.items():
        app.add_exception_handler(kind, lambda _, error, answer=answer: answer(error))
    app.include_router(routes)
    return app


@routes.get("/health")
def health() -> dict[str, str]:
    return {"status": "ok"}


@routes.get("/plotly.js")
def plotly() -> Response:
    return Response(get_plotlyjs(), media_type="text/javascript", headers={"Cache-Control": "private, max-age=86400"})


@routes.get("/")
def plant(entered: str = "") -> Response:
    runs = []
    with suppress(httpx.HTTPError):  # the sensors must show without Prefect too
        runs = _prefect().latest_runs(_LATEST_RUNS)
    models = [_state(name) for name in model_names()]
    return _shown(
        "plant", "The plant", sensors=_sensors(), models=models, runs=runs, built_in=BUILT_IN, entered=entered
    )


@routes.get("/sensors")
def sensors() -> Response:
    return _shown("readouts", "", sensors=_sensors())


@routes.post("/sensors/{job}/results")
def enter_result(job: str, form: Form) -> Response:
    if not (job in (stores := job_stores()) and (name := model_of(stores[job]))):
        raise HTTPException(404)
    typed = {key.removeprefix("value "): str(text).strip() for key, text in form.items() if key.startswith("value ")}
    results = dict.fromkeys(typed) if "withdraw" in form else {name: text for name, text in typed.items() if text}
    if not results:
        raise InputError("The form holds no result. Type one, and send it again.")
    time = (champion := _champion(name)).refresh().model.recipe.named("time") or "time"
    Desk(champion).take_results([{time: form.get("sampled"), **results}], None, job)
    return RedirectResponse(f"/?entered={quote(job)}", 303)


@routes.get("/models/{name}")
def model(name: str) -> Response:
    return _model_page(name)


@routes.post("/models/{name}")
def try_what_if(name: str, form: Form) -> Response:
    given = {key: str(text) for key, text in form.items()}
    return _model_page(name, given=given, answer=what_if(_champion(name).refresh().model, given))


@routes.post("/models/{name}/{task}")
def start_run(name: str, task: str, form: Form) -> Response:
    if task == "promote" and str(form.get("version")).isdecimal():
        return _started(task, name, {"name": name, "version": int(form["version"])})
    if task == "rollback":
        return _started(task, name, {"name": name})
    return _started(task, name, Upload(form).for_model(task, name, _champion(name).refresh().model))


@routes.post("/models")
def train_new_model(form: Form) -> Response:
    return _started("train", *Upload(form).for_new_model())


@routes.get("/runs/{run_id}")
def run(run_id: UUID) -> Response:
    found = _prefect().run(str(run_id))
    said = sentences_in(_prefect().summary(found.id)) if found.state == "COMPLETED" else []
    outputs, tracked = outputs_of(found.parameters) if found.state == "COMPLETED" else {}, _in_mlflow(found.tracked)
    for path in outputs.values():  # the server's folders mean nothing to the reader
        said = [text.replace(str(path), path.name) for text in said]
    has_report = bool(report_of(found.tracked))
    return _shown("run", found.name, run=found, said=said, outputs=outputs, has_report=has_report, tracked=tracked)


@routes.get("/runs/{run_id}/{file}")
def output(run_id: UUID, file: str) -> Response:
    if not (path := outputs_of(_prefect().run(str(run_id)).parameters).get(file)):
        raise HTTPException(404)
    return FileResponse(path, headers=_APART, filename=None if path.suffix == ".html" else path.name)


@routes.get("/reports/{run_id}")
def report(run_id: str) -> Response:
    if not (path := report_of(run_id)):
        raise HTTPException(404)
    return FileResponse(path, headers=_APART)


def _model_page(name: str, **tried: Any) -> Response:
    if name not in model_names():
        raise HTTPException(404)
    state, known = _state(name), versions([name]).to_dict("records")
    if not (own := state.get("model")):
        return _shown("model", name, state=state, versions=known)
    drivers = Page("", [drivers_section(own)] if own.memory.insights else [], opening=0)
    parts = {"tasks": tasks_of(own), "fields": fields_of(own), "drivers": drivers}
    return _shown("model", name, state=state, versions=known, **parts, **tried)


def _state(name: str) -> dict[str, Any]:
    """One model that does not load must not hide the others."""
    try:
        found, own = find_version(name), _champion(name).refresh().model
    except (InputError, MlflowException) as error:
        return {"name": name, "fault": str(error)}
    state = {"name": name, "model": own, "version": found.version, "report": report_of(found.run_id) and found.run_id}
    with suppress(MlflowException):  # its run may have been deleted
        state |= {"verdict": verdict_of(found.run_id), "tracked": _in_mlflow(found.run_id)}
    return state


def _sensors() -> list:
    found = []
    for job, path in job_stores().items():
        with suppress(InputError, MlflowException):  # the list of models says why
            found += [sensor_of(job, path, _champion(name).refresh())] if (name := model_of(path)) else []
    return found


def _in_mlflow(run_id: str | None) -> str | None:
    with suppress(MlflowException):
        return run_id and mlflow_page(f"experiments/{client().get_run(run_id).info.experiment_id}/runs/{run_id}")
    return None


def _started(flow: str, name: str, parameters: dict[str, Any]) -> Response:
    return RedirectResponse(f"/runs/{_prefect().submit(flow, f'{flow} {name}', parameters)}", 303)


def _champion(name: str) -> Champion:
    find_version(name)  # only a name that is there gets a place in the cache
    return _known_champion(name)


@cache
def _known_champion(name: str) -> Champion:
    return Champion(name, is_lean=True)


@cache
def _templates() -> Environment:
    return templates().overlay(loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("softgauge.report")]))


def _shown(template: str, title: str, **values: Any) -> HTMLResponse:
    links = {"Prefect": _prefect().pages, "MLflow": mlflow_page("experiments")}
    html = _templates().get_template(f"{template}.html.jinja").render(page=Page(title, []), links=links, **values)
    return HTMLResponse(html, headers={"Cache-Control": "private, no-cache"})


def _fault(text: str, status: int, headers: Any = None) -> Response:
    html = _templates().get_template("fault.html.jinja").render(page=Page("That did not work", []), text=text, links={})
    return HTMLResponse(html, status, headers)

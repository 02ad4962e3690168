import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from helpers import SOFTGAUGE, fitted, plant, saved
from playwright.sync_api import expect, sync_playwright
from servers import eventually, started

from softgauge import load_model
from softgauge.flows.train import train
from softgauge.processes.process import answers, child, free_port
from softgauge.storage.archive import read_model
from softgauge.tracking.registry import crown
from softgauge.web.description import example_rows
from softgauge.web.endpoint import MAX_BODY_BYTES
from softgauge.workspace import tracking_uri

ROW = {"a": 1, "b": 0.5, "c": None}


@pytest.fixture(scope="module")
def served(prefect_server, tmp_path_factory):
    for seed in (0, 1):
        recipe, data = saved(tmp_path_factory.mktemp("served"), plant(40, seed), name="served")
        train(str(recipe), data)
    port = free_port()
    with started([*SOFTGAUGE, "serve", "served", "--port", port], os.environ | {"SOFTGAUGE_TOKEN": "secret"}):
        eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"Authorization": "Bearer secret"}) as client:
            yield client


def test_it_follows_the_champion_without_dropping_a_request(served):
    expected = {str(version): load_model("served", version).predict(ROW).to_dict("records") for version in (1, 2)}

    def ask(_=None):
        answer = served.post("/predict", json=[ROW])
        assert answer.json() == expected[answer.headers["X-Model-Version"]]
        return answer.headers["X-Model-Version"]

    assert ask() == "1"
    crown("served", 2)
    with ThreadPoolExecutor(4) as clients:
        eventually(lambda: set(clients.map(ask, range(100))) == {"2"})


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b'[{"a": 1, "b": 2}]', 422, "no column 'c'"),
        (b'[{"a": [1], "b": 2, "c": 3}]', 422, "'a' must be"),
        (b'[{"a": "Bad", "b": 2, "c": 3}]', 200, "a 'Bad' is not a number"),
        (b'[{"a": 1e999, "b": null, "c": 3}]', 200, '"y_pred":null'),
        (b'{"a": 1}', 422, "JSON list"),
        (b"[{}]", 422, "no column"),
        (b"\xff", 422, "JSON list"),
        (b" " * (MAX_BODY_BYTES + 1), 413, "bytes at most"),
    ],
    ids=range(8),
)
def test_bad_rows_get_a_4xx_or_a_note(served, body, status, said):
    answer = served.post("/predict", content=body)
    assert answer.status_code == status
    assert said in answer.text


def test_drivers_explanations_and_advice(served):
    model, row = load_model("served", served.get("/health").json()["version"]), ROW | {"c": 0}
    assert served.get("/drivers").json() == model.drivers
    assert served.post("/explain", json=[row]).json() == model.explain(row).to_dict("records")
    asked = {"rows": [row], "aim": {"y": 11}, "move": {"a": [0, None]}}
    assert served.post("/advise", json=asked).json() == model.advise(row, {"y": 11}, {"a": (0, None)}).to_dict(
        "records"
    )
    assert [served.post("/advise", json=body).status_code for body in ([row], asked | {"move": ["z"]})] == [422, 422]


def test_the_token_is_needed_and_the_docs_need_no_network(served):
    assert served.post("/predict", json=[ROW], headers={"Authorization": "Bearer wrong"}).status_code == 401
    request = served.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    assert request["content"]["application/json"]["schema"]["items"]["required"] == ["a", "b", "c"]
    assert "http" not in served.get("/docs").text.replace("http-equiv", "")


def test_the_docs_ask_for_the_token_and_send_the_usual_row(served):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chrome"))
        for width in (1280, 390):
            page, asked = browser.new_page(viewport={"width": width, "height": 800}), []
            page.on("request", lambda request, asked=asked: asked.append(request.url))
            first = page.goto(f"{served.base_url}/docs")
            assert first.status == 401 and "served" not in first.text() and "y_pred" not in first.text()
            for token, shown in (("wröng", "That is not the token"), ("secret", "usual row")):
                page.get_by_label("token").fill(token)
                page.get_by_role("button", name="Open").click()
                expect(page.locator("main")).to_contain_text(shown)
            [row] = json.loads(page.get_by_role("textbox").input_value())
            model = load_model("served", served.get("/health").json()["version"])
            assert list(row.values()) == pytest.approx(model.usual_row, abs=1e-5)
            page.get_by_role("button", name="Send").click()
            expect(page.locator("pre")).to_be_visible()
            assert json.loads(page.locator("pre").inner_text()) == model.predict(row).to_dict("records")
            assert page.evaluate("document.documentElement.scrollWidth") == width
            page.get_by_role("textbox").fill('[{"a": 1}]')
            page.get_by_role("button", name="Send").click()
            expect(page.get_by_role("status")).to_contain_text("no column")
            assert all(url.startswith(str(served.base_url)) and "secret" not in url for url in asked)
        browser.close()


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("stored/format*/*")), ids=lambda path: path.name)
def test_every_kind_of_model_answers_its_example(path):
    model = read_model(path.read_bytes())
    rows = json.loads(json.dumps(example_rows(model), allow_nan=False))
    assert model.predict(rows).filter(like="_pred").iloc[-1].notna().all()


def test_the_examples_history_does_not_look_frozen():
    frame = plant(300).assign(time=pd.date_range("2026-01-01", periods=300, freq="h"))
    model = fitted(frame, columns={"time": {"role": "time"}}, lags={"targets": 9}, split={"kind": "time"}).model
    answer = model.predict(example_rows(model)).iloc[-1]
    assert (answer["status"], answer["time"]) == ("good", "2026-01-13T21:00")


def test_mlflows_own_server_gives_the_same_numbers(served):
    port, programs = free_port(), Path(sys.executable).parent
    command = ["mlflow", "models", "serve", "-m", "models:/served/1", "--env-manager", "local", "-p", port]
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": tracking_uri(),
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
    }
    with child("mlflow-model", [str(part) for part in command], environment) as server:
        server.wait_for(f"http://127.0.0.1:{port}/ping")
        answer = httpx.post(f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": [ROW]}).json()
    assert answer["predictions"][0]["y_pred"] == pytest.approx(load_model("served", 1).predict(ROW)["y_pred"][0])

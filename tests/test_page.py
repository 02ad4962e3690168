"""The plant's page in Chromium, against real Prefect and MLflow, on a desk's screen and on a phone's."""

import http.client
import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import SOFTGAUGE, own_environment, plant, run_apart, saved
from plants import insert
from plants import plant as timed_plant
from playwright.sync_api import expect, sync_playwright
from servers import started

from softgauge.live.store import Store
from softgauge.processes.process import free_port
from softgauge.simulators import write_sample
from softgauge.web.guard import MOST_BYTES
from softgauge.web.plant.app import create_app

DESK, PHONE, PASSWORD = 1280, 390, "a long pässword"
JOBS = """
[jobs.quality]
do = "live"
recipe = "model"
timezone = "UTC"
every = 1
stale = 3600
process = { sql = "sqlite:///plant.db", table = "history" }
lab = { sql = "sqlite:///plant.db", table = "lab" }

[jobs.monthly]
do = "order"
recipe = "spares-demand"
data = "ledger.csv"
output = "order.csv"
lead_time = 2
cron = "0 0 1 1 *"
timezone = "UTC"
"""
MODELS = """
import pandas as pd, softgauge, tomllib
from softgauge.schemas.loading import recipe_text
lab, history = pd.read_csv("lab.csv"), pd.read_csv("history.csv")
softgauge.fit(lab[:150], process=history[:1850], target="q", result_delay=45).register()
softgauge.fit(pd.read_csv("data.csv"), recipe="recipe.toml").register()
for name, file in [("spares-demand", "ledger.csv"), ("coal-thickness", "coal.csv")]:
    quick = {"candidates": {"naive": {"model": "mean"}, "linear": {"model": "linear"}}}
    softgauge.fit(pd.read_csv(file), recipe=tomllib.loads(recipe_text(name)) | quick).register()
"""
CUT_OFF = """() => [document.documentElement.scrollWidth > innerWidth ? "the page" : [],
    ...[...document.querySelectorAll("p, h1, h2, h3, label, input, select, button, summary")]
    .filter(part => part.getBoundingClientRect().right > innerWidth).map(part => part.outerHTML)].flat()"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    expect.set_options(timeout=60_000)
    folder = tmp_path_factory.mktemp("page")
    environment = own_environment(folder / "home", SOFTGAUGE_PASSWORD=PASSWORD)
    history, lab, _ = timed_plant(days=8)
    shift = pd.Timestamp.now("UTC").tz_localize(None).floor("min") - history["time"].iloc[-1]
    tables = {name: rows.assign(time=rows["time"] + shift) for name, rows in [("history", history), ("lab", lab[:-1])]}
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    insert(folder / "plant.db", **tables)
    saved(folder, plant(120).assign(**{"<b>kind</b>": ["01", "<i>x"] * 60}))
    write_sample("spares-demand", folder / "ledger.csv", 288)
    write_sample("coal-thickness", folder / "coal.csv")
    write_sample("coal-thickness", folder / "grid.csv", 900, part="grid")
    subprocess.run([SOFTGAUGE[0], "-c", MODELS], env=environment, cwd=folder, check=True)
    (folder / "jobs.toml").write_text(JOBS)
    ports = [part for name in ("port", "prefect-port", "mlflow-port") for part in (f"--{name}", free_port())]
    command = [*SOFTGAUGE, "up", "--jobs", folder / "jobs.toml", *ports]
    with started(command, environment, stdout=subprocess.PIPE) as up, sync_playwright() as playwright:
        first = next(line for line in up.stdout if "http" in line)
        assert first == f"The plant's page: http://127.0.0.1:{ports[1]}\n"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chrome"))
        yield Site(folder, first.split()[-1], f"http://127.0.0.1:{ports[3]}/api", browser)
        browser.close()


@pytest.fixture
def site(served):
    yield served
    served.close_pages()


class Site:
    def __init__(self, folder, address, prefect, browser):
        self.folder, self.address, self.prefect, self._browser, self.faults = folder, address, prefect, browser, []

    def opened(self, path, width):
        login, size = {"username": "any", "password": PASSWORD}, {"width": width, "height": 800}
        page = self._browser.new_context(viewport=size, http_credentials=login).new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda own: re.match(f"{self.address}|data:|blob:", own.url) or self.faults.append(own.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(self.address + path)
        return page

    def close_pages(self):
        for context in self._browser.contexts:
            context.close()

    def look(self, page, name):
        """No script has failed, nothing came from elsewhere, and nothing is wider than the screen."""
        if page.locator("figure").count():
            page.wait_for_selector("figure .main-svg")
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{page.viewport_size['width']}.png", full_page=True)
        assert (self.faults, page.evaluate(CUT_OFF)) == ([], [])

    def start(self, model, title, width, file, **fields):
        page = self.opened(f"/models/{model}", width)
        form = page.locator("details", has_text=title)
        if form.get_attribute("open") is None:
            form.locator("summary").click()
        form.locator("[name=data]").set_input_files(self.folder / file)
        for name, value in fields.items():
            field = form.locator(f"[name={name}]")
            field.set_input_files(value) if isinstance(value, Path) else field.fill(value)
        self.look(page, f"{model}-{title}")
        form.get_by_role("button", name="Start").click()
        return page


def ended(page, state="completed"):
    expect(page.locator(".COMPLETED, .FAILED, .CRASHED")).to_be_visible(timeout=120_000)
    assert page.locator(".status").inner_text() == state, page.inner_text("body")
    return page


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    return download.value.path()


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_an_operator_sees_the_sensor_and_enters_a_result(site, width):
    page = site.opened("/", width)
    while not page.locator(".figure").count():
        page.wait_for_timeout(500)
        page.reload()
    with closing(Store(site.folder / "home" / "live" / "quality.db")) as store:
        assert float(page.inner_text(".figure")) == pytest.approx(store.latest()[2]["q_pred"], abs=0.006)
        expect(page.locator(".card", has_text="plant")).to_contain_text(re.compile(r"use it\? Yes.*is 'linear'", re.S))
        sampled = pd.Timestamp.now("UTC").floor("min") - pd.Timedelta(minutes=width // 10, seconds=7)
        page.get_by_text("Enter a laboratory result").click()
        page.get_by_label("Sampled at").fill(f"{sampled:%Y-%m-%dT%H:%M:%S}")
        page.get_by_label("q", exact=True).fill("20,25")
        site.look(page, "plant")
        page.get_by_role("button", name="Enter").click()
        expect(page.get_by_role("status")).to_contain_text("up to date")
        assert (sampled.value // 1000, "q") in [result[:2] for result in store.results()]
    page.wait_for_selector("figure .main-svg")
    assert 20.25 in page.evaluate("[...document.querySelector('.js-plotly-plot')._fullData[3].y]")


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_a_what_if_with_and_without_a_history(site, width):
    page = site.opened("/models/plant", width)
    page.get_by_label("<b>kind</b>").select_option("<i>x")
    for name, value in {"a": "1", "b": "-1"}.items():
        page.get_by_label(name, exact=True).fill(value)
    page.get_by_role("button", name="Try it").click()
    assert float(re.match(r"y is ([\d.]+),", page.get_by_role("status").inner_text())[1]) == pytest.approx(13, abs=0.2)
    site.look(page, "what-if")
    page.goto(f"{site.address}/models/model")
    page.get_by_label("feed").fill("-2")
    page.get_by_role("button", name="Try it").click()
    assert float(re.search(r"by (\S+)", page.get_by_role("status").inner_text())[1]) == pytest.approx(-4, abs=0.3)
    site.look(page, "changes")


def test_files_are_predicted_ordered_mapped_drawn_and_monitored(site):
    lab = site.folder / "lab.csv"
    pages = [
        site.start("plant", "Predict", PHONE, "data.csv"),
        site.start("spares-demand", "an order", PHONE, "ledger.csv", lead_time="2"),
        site.start("coal-thickness", "maps", DESK, "grid.csv"),
        site.start("model", "trend", PHONE, "history.csv", other=lab),
        site.start("model", "Check it", DESK, "history.csv", other=lab),
    ]
    predicted, ordered, *drawn = map(ended, pages)
    rows = pd.read_csv(site.folder / "data.csv")
    assert np.abs(pd.read_excel(downloaded(predicted))["y_pred"] - (10 + 2 * rows["a"] - rows["b"])).max() < 0.3
    assert (pd.read_excel(downloaded(ordered))["lead_time"] == 2).all()
    assert str(site.folder) not in ordered.inner_text("body")
    for name, page in zip(["predicted", "ordered", "maps", "trend", "monitored"], pages, strict=True):
        site.look(page, name)
        assert "/runs/" in page.get_by_role("link", name="This run in MLflow").get_attribute("href")
        if page in drawn:
            page.get_by_role("link", name="Open").click()
            page.wait_for_selector("figure .main-svg")
            site.look(page, f"{name}-opened")


def test_a_model_is_trained_again_promoted_and_rolled_back(site):
    plant(90, 1).assign(**{"<b>kind</b>": "01"}).eval("y = y + 0.2 * c").to_csv(site.folder / "more.csv", index=False)
    page = ended(site.start("plant", "Train it again", DESK, "more.csv"))
    site.look(page, "trained")
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_text("Can I use it?")).to_be_visible()
    page, champions = site.opened("/models/plant", PHONE), []
    for button in ("Promote", "Roll back", None):
        champions.append(page.locator("h3", has_text="champion").inner_text())
        if button:
            page.get_by_role("button", name=button).click()
            ended(page).goto(f"{site.address}/models/plant")
    assert champions[0] == champions[2] != champions[1]


def test_a_wrong_file_gets_the_fault_and_the_cure_here_and_in_prefect(site):
    page = ended(site.start("plant", "Predict", PHONE, "lab.csv"), "failed")
    said = page.get_by_role("alert").inner_text()
    assert re.fullmatch(r"lab\.csv has no column 'a'[^\n]*\. [A-Z][^\n]*\.", said)
    assert httpx.get(f"{site.prefect}/flow_runs/{page.url.rpartition('/')[2]}").json()["state"]["message"] == said
    site.look(page, "failed")


def test_a_new_model_is_drafted_from_the_form(site):
    page = site.opened("/", PHONE)
    page.get_by_text("Train a new model").click()
    page.get_by_label("The table with the results").set_input_files(site.folder / "lab.csv")
    page.get_by_label("The history").set_input_files(site.folder / "history.csv")
    page.get_by_label("The model's name").fill("fresh")
    page.get_by_label("The column to predict").fill("qq")
    site.look(page, "new")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("alert")).to_contain_text("has no column 'qq'. The nearest header is 'q'.")
    site.look(page, "fault")
    files = {
        name: (f"../{file}", (site.folder / file).read_bytes())
        for name, file in [("data", "lab.csv"), ("other", "history.csv")]
    }
    sent = httpx.post(
        f"{site.address}/models", data={"name": "fresh", "target": "q"}, files=files, auth=("", PASSWORD), timeout=60
    )
    page.goto(site.address + sent.headers["location"])
    expect(ended(page).locator("body")).to_contain_text("The winner is 'tracker'")


def test_a_scheduled_order_is_tracked_and_its_file_is_not_handed_out(site):
    deployment = httpx.get(f"{site.prefect}/deployments/name/order/monthly").json()["id"]
    run = httpx.post(f"{site.prefect}/deployments/{deployment}/create_flow_run", json={}).json()["id"]
    ended(site.opened(f"/runs/{run}", DESK))
    assert (pd.read_csv(site.folder / "order.csv")["lead_time"] == 2).all()
    assert httpx.get(f"{site.address}/runs/{run}/order.csv", auth=("", PASSWORD)).status_code == 404


def test_the_guards(site, tmp_path):
    def status(headers=(), password=PASSWORD):
        url = f"{site.address}/models/plant/rollback"
        return httpx.post(url, headers=dict(headers), auth=("", password)).status_code

    assert status(password="wrong") == httpx.get(f"{site.address}/sensors").status_code == 401
    assert status({"Origin": "http://elsewhere.example"}) == status({"Sec-Fetch-Site": "same-site"}) == 403
    with closing(http.client.HTTPConnection(site.address.removeprefix("http://"))) as connection:
        login = httpx.BasicAuth("", PASSWORD)._auth_header
        connection.request("POST", "/models", headers={"Content-Length": MOST_BYTES + 1, "Authorization": login})
        assert connection.getresponse().status == 413
    assert "needs a password" in run_apart(own_environment(tmp_path), "up", "--host", "0.0.0.0", code=2)


def test_without_a_password_it_answers_only_under_its_own_name():
    with TestClient(create_app(), base_url="http://127.0.0.1") as page:
        assert [page.get("/health", headers={"Host": host}).status_code for host in ("localhost:1", "a.example")] == [
            200,
            403,
        ]

"""`serve` against a bare forest, and `up`."""

import http.client
import json
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from benchmarks.measure import SOFTGAUGE, Setting, environment, markdown, median_milliseconds, timed, tree_megabytes
from softgauge.processes.process import answers, free_port
from softgauge.simulators.strip_width import simulate

CLIENTS, REQUESTS = 8, 10_000
METHOD = """## Serving and `up`

One simulated strip over HTTP on a kept-alive connection, with its four targets, intervals and domain check,
beside one `predict` of a bare 200-tree scikit-learn forest in process. The load test changes the champion while
it runs.
"""


def run(setting: Setting) -> str:
    winner = json.loads(_train(setting, seed=0))["winner"]
    _train(setting, seed=1)
    setting.run("promote", "strip-width", 1)
    strips, port = simulate(seed=2).select_dtypes("number"), free_port()
    X, body = strips.drop(columns="mean_width").to_numpy(), strips.head(1).to_json(orient="records").encode()
    bare = median_milliseconds(RandomForestRegressor(200).fit(X, strips["mean_width"]).predict, X[:1])
    with _started(setting, "serve", "strip-width", "--port", port):
        while not answers(f"http://127.0.0.1:{port}/health"):
            time.sleep(0.2)
        times = [1000 * seconds for seconds, _ in _requests(port, body, 1000)]
        with ThreadPoolExecutor(CLIENTS) as pool:
            load = [pool.submit(_requests, port, body, REQUESTS // CLIENTS) for _ in range(CLIENTS)]
            setting.run("promote", "strip-width", 2)
        outcomes = Counter(outcome for client in load for _, outcome in client.result())
    figures = {
        "a bare forest, median ms": bare,
        f"HTTP, '{winner}', median ms": np.median(times),
        "HTTP, p99 ms": np.quantile(times, 0.99),
        f"{REQUESTS:,} requests from {CLIENTS} clients": ", ".join(f"{n:,} × {what}" for what, n in outcomes.items()),
        **_up(setting),
    }
    return f"{METHOD}\n{markdown([{'measure': name, 'figure': figure} for name, figure in figures.items()])}"


def _train(setting: Setting, seed: int) -> str:
    simulate(seed=seed).to_csv(path := setting.scratch / "strips.csv", index=False)
    return setting.run("train", "strip-width", path, "--json").output


def _requests(port: int, body: bytes, count: int) -> list[tuple[float, str]]:
    def ask() -> str:
        connection.request("POST", "/predict", body)
        answer = connection.getresponse()
        answer.read()
        return f"status {answer.status} from version {answer.getheader('X-Model-Version')}"

    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        return [timed(ask) for _ in range(count)]


def _up(setting: Setting) -> dict[str, float]:
    ports, started = (free_port(), free_port()), time.perf_counter()
    with _started(setting, "up", "--prefect-port", ports[0], "--mlflow-port", ports[1]) as process:
        next(line for line in process.stdout if line.startswith("Ready"))
        ready = time.perf_counter() - started
        time.sleep(15)
        idle = tree_megabytes(process.pid)
        api = httpx.Client(base_url=f"http://127.0.0.1:{ports[0]}/api")
        deployment = api.get("/deployments/name/compare/compare").json()["id"]
        run = api.post(f"/deployments/{deployment}/create_flow_run", json={}).json()
        while not run["end_time"]:
            time.sleep(0.5)
            run = api.get(f"/flow_runs/{run['id']}").json()
        states = api.get("/flow_run_states/", params={"flow_run_id": run["id"]}).json()
    after = {s["type"]: (pd.Timestamp(s["timestamp"]) - pd.Timestamp(run["created"])).total_seconds() for s in states}
    return {
        "`up` is ready after, s": ready,
        "`up` idles at, MB": idle,
        "a triggered run is taken up after, s": after["PENDING"],
        "and is running after, s": after["RUNNING"],
    }


@contextmanager
def _started(setting: Setting, *arguments: object) -> Iterator[subprocess.Popen]:
    command = [*SOFTGAUGE, *map(str, arguments)]
    with subprocess.Popen(
        command, env=environment(setting.scratch / "home"), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()

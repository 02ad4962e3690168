import json
import os
import shutil
import tempfile

import pytest

# Before Prefect is imported, so that no test touches a real workspace or server.
HOME = tempfile.mkdtemp(prefix="softgauge-")
for variable in [name for name in os.environ if name.startswith(("PREFECT_", "MLFLOW_", "SOFTGAUGE_"))]:
    del os.environ[variable]
os.environ["SOFTGAUGE_HOME"] = HOME


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def prefect_server():
    from softgauge.processes.orchestrator import orchestrator

    with orchestrator() as wait:
        wait()
        from prefect.settings import PREFECT_API_URL, temporary_settings

        with temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}):
            yield


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Gives its output, parsed if it is JSON, or its error if one is expected."""
    from softgauge.cli import main

    def run(*arguments, code=0):
        capsys.readouterr()
        exit_code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert exit_code == code, err
        return err if code else json.loads(out) if "--json" in arguments else out

    return run

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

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


@pytest.fixture(scope="module")
def postgres():
    """The URL of a real server, which the tests of one module share."""
    from softgauge.processes.process import free_port

    program = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not program:
        pytest.skip("PostgreSQL is not installed")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            subprocess.run(
                [Path(program).resolve().with_name(name), "-D", "data", *arguments],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        run("initdb", "-U", "mlflow", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}", "start")
        yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        run("pg_ctl", "-m", "immediate", "stop")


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

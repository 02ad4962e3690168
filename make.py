"""Set up .venv and run a task in it: `python make.py demo`, `test`, `lint`, `install` or `constraints`."""

import argparse
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if sys.platform == "win32" else "bin")


def run(*command: str | Path, folder: str | Path = ROOT) -> None:
    if code := subprocess.call(command, cwd=folder):
        sys.exit(code)


def install() -> None:
    stamp, sources = VENV / "installed", [ROOT / "pyproject.toml", ROOT / "constraints.txt"]
    if stamp.exists() and all(source.stat().st_mtime <= stamp.stat().st_mtime for source in sources):
        return
    print("Installing into .venv, which takes a few minutes the first time.", flush=True)
    if not any(BIN.glob("pip*")):  # Windows cannot renew an environment whose Python is running
        run(sys.executable, "-m", "venv", VENV)
    run(BIN / "python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", ".[dev]")
    stamp.touch()


def demo() -> None:
    install()
    run(BIN / "softgauge", "demo")


def test() -> None:
    install()
    run(BIN / "pytest", "--numprocesses=2", "--dist=loadfile")  # many tests wait for a server


def lint() -> None:
    install()
    run(BIN / "ruff", "check", ".")
    run(BIN / "ruff", "format", "--check", ".")
    run(BIN / "mypy")
    with TemporaryDirectory() as scratch:  # the import linter needs the package laid out as it is installed
        package = shutil.copytree(ROOT / "softgauge", Path(scratch, "softgauge"))
        for part in ("flows", "tasks", "schemas"):
            shutil.copytree(ROOT / part, package / part)
        run(BIN / "lint-imports", "--no-logo", "--no-cache", ROOT / "pyproject.toml", folder=scratch)


def constraints() -> None:
    options = ["--quiet", "--universal", "--python-version", "3.11", "--all-extras", "--no-header", "--no-annotate"]
    run("uv", "pip", "compile", *options, "pyproject.toml", "--output-file", "constraints.txt")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (demo, test, lint, install, constraints)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    signal.signal(signal.SIGINT, lambda *_: None)  # the task gets Ctrl-C too, and needs time to end
    tasks[parser.parse_args().task]()

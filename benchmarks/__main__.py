"""Run the benchmarks and write docs/benchmarks.md."""

import argparse
import subprocess
import venv
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Setting

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "benchmarks.md"
SECTIONS = [
    "plants",
    "drivers",
    "accuracy",
    "honesty",
    "forest_search",
    "tuners",
    "methods",
    "budget",
    "commands",
    "scale",
    "year",
    "reading",
    "serving",
    "live",
    "kills",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real tables")
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="leave the other sections as they are"
    )
    parser.add_argument("--peers", type=Path, default=ROOT / "build" / "peers", help="the peers' virtual environment")
    given = parser.parse_args()
    python = given.peers.absolute() / "bin" / "python"
    if not python.exists():
        venv.create(given.peers, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-r", ROOT / "benchmarks" / "requirements.txt"], check=True)
    for section in given.only:
        with TemporaryDirectory() as scratch:
            text = import_module(f"benchmarks.{section}").run(Setting(given.data.resolve(), python, Path(scratch)))
        print(text, end="\n\n", flush=True)
        before, opening, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {section} -->\n")
        PAGE.write_text(f"{before}{opening}{text}\n\n{rest[rest.index('<!-- ') :]}", encoding="utf-8")


main()

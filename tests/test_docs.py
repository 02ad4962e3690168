"""The manual's commands and examples run, and its references are complete."""

import os
import re
import shlex
import time
from pathlib import Path

import pytest

from softgauge.evaluation.catalogue import MODELS
from softgauge.schemas import columns, jobs, links, method, opcua
from softgauge.schemas.loading import parse_toml
from softgauge.schemas.recipe import Recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.usefixtures("prefect_server")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOFTGAUGE_HOME", str(tmp_path / "home"))
    session = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "toml":
            assert parse_toml(code, jobs.Jobs if "[jobs." in code else Recipe, page.name)
            if named := re.match(r"# (\S+\.toml)\n", code):
                Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, session)
        for _, *arguments in map(shlex.split, code.splitlines() if language == "sh" else []):
            assert cli(*arguments)
            if "-o" in arguments:
                os.utime(arguments[arguments.index("-o") + 1], (time.time() - 10,) * 2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text_of(page)):
        assert (page.parent / path).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in text_of(page.parent / path).lower().replace("-", " ").replace(
                ",", ""
            )


def test_the_page_on_live_jobs_names_every_key():
    sections = jobs.LiveJob, links.SqlLink, links.FolderLink, opcua.OpcLink
    keys = {key for section in sections for key in section.model_fields}
    assert keys <= set(re.findall(r"(?m)(?:`|^|, )(\w+)(?:`| =)", text_of(ROOT / "docs/live.md")))


def test_the_recipe_reference_names_every_key_and_model():
    sections = [s for module in (columns, method) for s in vars(module).values() if hasattr(s, "model_fields")]
    keys = {key for section in (Recipe, *sections) for key in section.model_fields}
    named = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", text_of(ROOT / "docs/recipe.md")))))
    assert keys | MODELS.keys() <= named

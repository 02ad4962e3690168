"""The exported Python, Structured Text and workbook give the equation's own numbers."""

import ast
import re
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import blark
import numpy as np
import openpyxl
import pytest
from openpyxl.formula.translate import Translator

from softgauge.decisions.export import export
from softgauge.dynamics.equation import Equation, Term
from softgauge.model.insight import Insight
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe

TAGS = ["flow", "Flow", "IF", "=cmd|'/c calc'!A1", "风温", 'a\n"b" \\ {r} {\'', "x *) END_VAR (*) /* // y", "{=1+1}"]
ROWS, DELAY = 1100, 4  # more rows than a ring of sums holds
TERMS = [
    Term(tag, (-1) ** n * (0.5 + n), 1e-05 * n, n - 2, n - 4, n + 1, dead, window, speed)
    for n, (tag, (dead, window, speed)) in enumerate(
        zip(TAGS, [(0, 1, 1), (3, 1, 1), (0, 5, 1), (0, 1, 0.3), (7, 4, 0.1), (1, 2, 0.9), (30, 9, 1)], strict=False)
    )
]
FOLLOWED = [
    Equation("Si *) %", 5, TERMS, None, -4, 14, 2.5, 0.4, 3),
    Equation("si *) %", -1, TERMS[:2], TAGS[-1], -np.inf, np.inf, 2.5, 0.7, np.inf),
    Equation("=宽度", 1, TERMS[4:5], TAGS[4], -9, 9, 2.5, 0.2, 1),
    Equation("END_VAR", 2, [], None, 0, 9, 2.5, 0.5, 1),
]
ALONE = [
    replace(e, step=0, filter=0, most_error=0, terms=[replace(t, dead=0, window=1, speed=1) for t in e.terms])
    for e in FOLLOWED
]
both_kinds = pytest.mark.parametrize("equations", [FOLLOWED, ALONE], ids=["with a history", "without"])


def model_of(equations):
    columns = {tag: {} for tag in [*TAGS, "idle"]} | {"grade": {"type": "text"}, "time": {"role": "time"}}
    recipe = Recipe(
        format=1,
        name="unit",
        targets={equation.target: {"unit": "kg"} for equation in equations},
        columns=columns,
        lags={"targets": 1, "result_delay": 9},
        split={"kind": "time"},
        candidates={"naive": {"model": "previous"}},
    )
    insights = {equation.target: Insight([], equation, 0.25, 0.2, 0.5, 3) for equation in equations}
    return SimpleNamespace(recipe=recipe, memory=SimpleNamespace(insights=insights, is_simulated=True))


def plant(equations, rows=ROWS):
    """Readings with gaps and outliers, each target's results, and the estimates that its equation makes of them."""
    random = np.random.default_rng(0)

    def series(usual, gaps):
        values = usual + random.normal(size=rows) * random.choice([1, 50], rows, p=[0.95, 0.05])
        return np.where(random.random(rows) < gaps, np.nan, values)

    readings = {tag: series(n - 2, 0.2) for n, tag in enumerate(TAGS)}
    readings[TAGS[1]][:6] = readings[TAGS[-1]][:6] = np.nan
    results = [series(equation.level, 0.7) for equation in equations]
    for own in results:
        own[0] = 1
    return readings, results, [e.estimates(readings, own, DELAY) for e, own in zip(equations, results, strict=True)]


def assert_same(found, expected):
    np.testing.assert_allclose(np.array(found, dtype=float), expected, atol=1e-9)


@both_kinds
def test_the_python_file_gives_the_equations_numbers(equations, tmp_path):
    export(model_of(equations), path := tmp_path / "gauge.py")
    tree = ast.parse(path.read_bytes())
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(tree))
    exec(compile(tree, path, "exec"), names := {})
    gauge, (readings, results, expected), found = names["Gauge"](), plant(equations), []
    for row in range(ROWS):
        for equation, own in zip(equations, results, strict=True):
            gauge.result(equation.target, own[row - DELAY], DELAY)
            for age in (0, row + 1, 1001):  # of no step that it holds
                gauge.result(equation.target, 1, age)
        now = {tag: None if row % 2 and np.isnan(values[row]) else values[row] for tag, values in readings.items()}
        found.append(list(gauge.step(now).values()))
    assert_same(np.transpose(found), expected)


def as_python(block):
    """The statements of a function block. Like Python's, its operators bind in the usual order."""
    lines, depth = [], 0
    body = re.sub(r"\(\*.*?\*\)", "", block).rpartition(" END_VAR")[2]
    for word, python in {":=": "=", " MOD ": " % ", " AND ": " and ", " OR ": " or ", "NOT ": "not "}.items():
        body = body.replace(word, python)
    for statement in map(str.strip, re.split(r";|(?<=\bTHEN)|(?<=\bDO)|(?<=\bELSE)", body)):
        depth -= statement.startswith(("END_", "ELSE"))
        line = re.sub(r"^IF (.*) THEN$", r"if \1:", re.sub(r"^END_\w+", "", statement).replace("ELSE", "else:"))
        line = re.sub(r"^FOR (\w+) = (\d+) TO (\d+) DO$", r"for \1 in range(\2, \3 + 1):", line)
        lines.append(" " * depth + line)
        depth += line.endswith(":")
    return compile("\n".join(lines), "block", "exec")


@both_kinds
def test_the_structured_text_parses_and_gives_the_equations_numbers(equations, tmp_path):
    export(model_of(equations), path := tmp_path / "gauge.st")
    text = path.read_text(encoding="utf-8")
    declared = blark.parse_source_code(text).tree.children
    assert len({block.children[2].lower() for block in declared}) == len(equations)
    assert "(* '风温' *)" in text and re.sub(r"\(\*.*?\*\)", "", text).isascii()
    readings, results, expected = plant(equations)
    blocks = re.findall(r"(?ms)^FUNCTION_BLOCK.*?^END_FUNCTION_BLOCK", text)
    for equation, tree, block, own, wanted in zip(equations, declared, blocks, results, expected, strict=True):
        names = [str(node.children[0].children[0]) for node in tree.find_data("var1")]
        assert len({name.lower() for name in names}) == len(names)
        assert all(re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name) and len(name) <= 32 for name in names)
        state = dict.fromkeys(names, 0) | {"TRUE": True, "MIN": min, "LIMIT": lambda *three: sorted(three)[1]}
        state |= {name: [0] * (int(last) + 1) for name, last in re.findall(r"(\w+) : ARRAY\[0\.\.(\d+)", block)}
        used = dict.fromkeys(filter(None, [equation.reference, *(term.tag for term in equation.terms)]))
        inputs, code, found = dict(zip(re.findall(r" In(\w+) :", block), used, strict=True)), as_python(block), []
        for row in range(ROWS):
            for name, tag in inputs.items():
                value = readings[tag][row]
                state |= {f"In{name}": np.nan_to_num(value, nan=777), f"Ok{name}": value == value}
            state |= {"LabNew": np.isfinite(own[row - DELAY]), "LabValue": own[row - DELAY], "LabAge": DELAY}
            exec(code, state)
            found.append(state["Estimate"] if state["HasEstimate"] else np.nan)
        assert_same(found, wanted)


def calculated(path):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    profile, folder = f"-env:UserInstallation={(path.parents[1] / 'office').as_uri()}", path.parent / "calculated"
    subprocess.run(["soffice", profile, "--convert-to", "xlsx", "--outdir", folder, path], check=True, timeout=120)
    return folder / path.name


def columns_of(path):
    sheet = openpyxl.load_workbook(path, data_only=True)["Steps"]
    return {
        title: [np.nan if cell in ("", None) else cell for cell in cells]
        for title, *cells in sheet.iter_cols(values_only=True)
    }


@both_kinds
def test_the_workbook_filled_in_and_extended_gives_the_equations_numbers(equations, tmp_path):
    export(model_of(equations), path := tmp_path / "gauge.xlsx")
    book, (readings, results, expected) = openpyxl.load_workbook(path), plant(equations, rows := 160)
    sheet, last = book["Steps"], book["Steps"].max_row
    assert all(cell.data_type != "f" for cell in [*sheet[1], *book["Equation"]["A"]])
    typed = readings | {f"{e.target}: result, as sampled": own for e, own in zip(equations, results, strict=True)}
    for title, model in zip(sheet[1], sheet[last], strict=True):
        for row in range(2, rows + 2):
            cell = sheet.cell(row, title.column)
            if title.value in typed:
                cell.value = None if np.isnan(value := typed[title.value][row - 2]) else value
            elif row > last:
                cell.value = Translator(model.value, model.coordinate).translate_formula(cell.coordinate)
    book.save(path)
    found = columns_of(calculated(path))
    assert_same([found[f"{equation.target}: estimate"] for equation in equations], expected)


def test_a_new_workbook_shows_the_usual_level_and_is_the_users_once_saved(tmp_path):
    export(model := model_of(FOLLOWED), path := tmp_path / "gauge.xlsx")
    assert np.isnan(columns_of(path)["Si *) %: estimate"]).all()
    found = columns_of(saved := calculated(path))
    assert_same([found["Si *) %: estimate"], found["si *) %: estimate"]], [[5] * 143, [3] * 143])
    with pytest.raises(InputError, match="no earlier output"):
        export(model, saved)


@pytest.mark.parametrize("name", ["gauge.py", "gauge.ST", "gauge.xlsx"])
def test_the_sentences_head_a_file_that_replaces_only_its_like(name, tmp_path):
    model, path = model_of([replace(FOLLOWED[0], target="si", terms=TERMS[4:5])]), tmp_path / name
    assert export(model, path) == (said := export(model, path))
    assert said[:2] == [
        "'si' = 5",
        "  +4.5 d +4e-05 d^2, where d is '风温' -2; the reading is held from 0 to 5, delayed 7 steps, "
        "averaged over 4 steps, lagged by a filter that closes 10% a step",
    ]
    for words in ("2.5 min", "is 0.25 kg", "is 0.2 kg", "is 0.5 kg", "'idle'", "categories: 'grade'", "simulated"):
        assert words in " ".join(said)
    if name.endswith("xlsx"):
        assert [cell.value for cell in openpyxl.load_workbook(path)["Equation"]["A"]][: len(said)] == said
    else:
        assert all(line in path.read_text(encoding="utf-8") for line in said if "*" not in line)
    path.write_text("mine")
    with pytest.raises(InputError, match="no earlier output"):
        export(model, path)
    assert path.read_text() == "mine"


def test_an_unknown_ending_and_an_earlier_model_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.st .* \.xlsx .* \.py"):
        export(model := model_of(ALONE), tmp_path / "gauge.csv")
    model.memory.insights = None
    with pytest.raises(InputError, match="Train it again"):
        export(model, tmp_path / "gauge.py")
    assert not list(tmp_path.iterdir())

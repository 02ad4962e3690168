"""What the pages say, and in which order."""

import re
import shlex
from copy import deepcopy
from dataclasses import replace
from typing import get_args

import numpy as np
import plants
import pytest
from helpers import QUICK, fitted, plant, recipe_for, saved

from softgauge import fit
from softgauge.cli.using import caveats
from softgauge.evaluation.monitoring import assess
from softgauge.report.drivers import drivers_section
from softgauge.report.operations import monitoring_page
from softgauge.report.verdict import SIMULATED, rule_text
from softgauge.report.wording import time_unit
from softgauge.schemas.method import NaiveRule

QUESTIONS = ["Can I use it?", "How wrong is it?", "What drives it?", "What next?"]
UNITS = {"targets": {"y": {"unit": "mm"}}, "columns": {"a": {"unit": "bar"}}}


def section(result, title):
    return next(own for own in result.page().sections if own.title == title)


def body(page):
    return page.html().partition("<body>")[2]


def commands(result):
    return {shlex.split(command)[1]: command for command in section(result, "What next?").commands.values()}


@pytest.fixture(scope="module")
def result():
    return fitted(plant(400), **UNITS)


@pytest.fixture(scope="module")
def noise():
    return fitted(plant(noise=1000))


@pytest.fixture(scope="module")
def followed():
    history, lab, _ = plants.plant(days=8)
    return fit(lab, process=history, target="q", result_delay=plants.DELAY)


def test_a_report_opens_with_an_engineers_questions(result):
    page = result.page()
    assert [own.title for own in page.sections[:4]] == QUESTIONS == re.findall("### (.*)", page.markdown())
    assert page.sections[0].sentences[0].startswith("Yes")
    assert page.sections[1].tables[0]["error (RMSE)"][0].endswith(" mm")


def test_drivers_have_a_direction_and_a_gain_in_the_users_units(result):
    drivers = section(result, "What drives it?")
    table = drivers.tables[0].set_index("as this rises")
    assert table["y then"].to_dict() == {"a": "rises", "b": "falls"} and "delay" not in table
    gain, unit = table["gain"]["a"].split(" ", 1)
    low, high = map(float, table["gain's range"]["a"].split(" to "))
    assert low < float(gain) < high and float(gain) == pytest.approx(2, abs=0.1) and unit == "mm per bar"
    assert np.sign(drivers.figures[0].data[0].x).tolist() == [1, -1]
    curve = section(result, "How y responds").figures[0].data[0]
    assert np.polyfit(curve.x, curve.y, 1)[0] == pytest.approx(2, abs=0.1)


def test_the_summaries_show_the_drivers(result):
    assert all("mm per bar" in text for text in (repr(result), result._repr_html_(), result.overview().markdown()))


def test_company_is_said_once_and_each_doubt_too(result):
    insight = result.model.memory.insights["y"]
    a, b = insight.drivers
    drivers = [replace(a, together=["b"]), replace(b, together=["a"], low=-1, high=1, doubt="its gain is not steady")]
    memory = replace(result.model.memory, insights={"y": replace(insight, drivers=drivers)})
    shown = drivers_section(replace(result.model, memory=memory))
    assert shown.notes == [
        "'a', 'b' move together, so their effects cannot be told apart.",
        "Advice on 'y' will not move 'b', since its gain is not steady.",
    ]
    assert shown.tables[0]["y then"][1] == "unclear"


@pytest.mark.parametrize(
    ("time", "span", "expected"),
    [
        ({"role": "time"}, 0.75, "45 s"),
        ({"role": "time"}, 60, "60 min"),
        ({"role": "time"}, 300, "5 h"),
        ({"role": "time"}, 5760, "4 days"),
        ({"role": "time", "type": "number", "unit": "s"}, 300, "300 s"),
        ({"role": "time", "type": "number"}, 300, "300 units of c"),
        ({}, 300, "300 rows"),
    ],
)
def test_a_delay_has_a_fitting_unit(time, span, expected):
    size, unit = time_unit(recipe_for(plant(), columns={"c": time}), span)
    assert f"{span / size:g} {unit}" == expected


def test_a_delay_that_follows_a_flow_is_said_to(followed):
    model = deepcopy(followed.model)
    assert not any("shorten" in note for note in drivers_section(model).notes)
    vars(model.predictor.followers[0].past.tags)["flow"] = 0
    assert drivers_section(model).notes[-1] == "The delays hold at the usual 'feed', and shorten as that rises."


def test_the_commands_fit_the_model(result, followed, noise):
    assert list(commands(result)) == ["predict", "explain", "advise", "export"]
    assert commands(result)["advise"] == "softgauge advise plant DATA --aim y=VALUE --move a"
    assert "mm against the model's" in list(section(result, "What next?").commands)[-1]
    assert "live" in commands(followed) and "--with lab=" in commands(followed)["predict"]
    assert list(commands(noise)) == ["predict"] and "More rows" in section(noise, "What next?").sentences[0]
    assert "softgauge predict renamed " in body(result.page(["Registered."], "renamed"))


def test_no_yes_is_given_without_grounds(noise):
    frame = plant()
    simulated = fitted(frame.assign(origin="simulated"), columns={"origin": {"role": "ignore"}})
    half = fitted(
        frame.assign(z=frame["y"] * np.where(frame.index < 160, 1, -0.2)), targets=["y", "z"], split={"kind": "time"}
    )
    answers = [own.page().sections[0].sentences[0] for own in (noise, simulated, half)]
    assert answers[0].startswith("Only as a simple rule") and answers[1].startswith("Only to try")
    assert answers[2].startswith("With care") and "'z'" in answers[2]


def test_without_a_model_the_questions_are_still_answered(result):
    sections = replace(result, refitted=None).page().sections
    assert [own.title for own in sections[:4]] == QUESTIONS and sections[0].sentences[0].startswith("No")


def test_no_chart_of_the_inputs_passes_for_importance(result):
    inputs = section(result, "How the inputs move together")
    assert "nothing of which ones matter" in inputs.sentences[0]
    assert not any("KMO" in figure.layout.title.text for figure in inputs.figures)


@pytest.mark.parametrize("rule", get_args(NaiveRule))
def test_each_naive_rule_is_named_in_words(result, rule):
    candidates = {"naive": result.data.recipe.candidates["naive"].model_copy(update={"model": rule})}
    assert "naive" not in rule_text(result.data.recipe.model_copy(update={"candidates": candidates}), "naive")


def test_no_message_names_a_rule_by_its_key(noise):
    assert caveats(noise.model) == " No model beat the mean, so that rule answers."
    assert "rule 'naive'" not in repr(noise)


def test_with_few_groups_the_verdict_and_the_table_agree():
    frame = plant().assign(well=np.arange(200) // 25)
    rules = QUICK | {"also": {"model": "mean"}}
    result = fitted(frame, columns={"well": {"role": "group"}}, split={"kind": "group"}, candidates=rules)
    assert len(result.evaluation.folds) > 1 and "linear, linear" not in repr(result)
    verdict, table = (section(result, title).tables[0] for title in ("How wrong is it?", "Candidates"))
    errors = table.set_index("candidate")["RMSE y"].map("{:.4g}".format)
    assert verdict.loc[0, ["error (RMSE)", "naive rule"]].tolist() == errors[["linear ★", result.baseline]].tolist()


def test_a_frames_name_reads_well_within_a_sentence(followed):
    assert "The inputs come from DataFrame 'process'" in repr(followed)


def test_monitoring_tells_the_model_from_the_rows_and_alarms_from_notes(result):
    model = replace(result.model, memory=replace(result.model.memory, is_simulated=True))
    page = monitoring_page(model, 1, assess(model, plant(seed=1).eval("y = y + 3")))
    assert page.warnings == [SIMULATED] and "The data is simulated" not in body(page)
    assert body(page).count('class="alarm"') == len(page.alarms) == 2 and " mm" in page.alarms[0]
    assert page.markdown().startswith("**Alarm:**") and page.sections[0].tables[0]["RMSE"][0].endswith(" mm")


def test_users_text_stays_text():
    name = "<img src=x> </script>"
    result = fitted(plant().rename(columns={"a": name}), targets={"y": {"unit": "<b>"}})
    assert not re.search("<img|<b>", body(result.page()) + result._repr_html_())
    assert not re.search(r"(?<!\\)<", result.page().markdown())
    assert not any("<img" in repr(figure.to_dict()) for own in result.page().sections for figure in own.figures)
    assert shlex.split(commands(result)["advise"])[-1] == name


@pytest.mark.usefixtures("prefect_server")
def test_the_commands_show_units(cli, tmp_path):
    recipe, data = saved(tmp_path, plant(), name="with-units", **UNITS)
    assert "mm per bar" in cli("train", recipe, data)
    assert re.search(r"with-units +y +0\.\d+ mm +[\d.]+ mm", cli("compare"))
    plant(seed=1).to_csv(new := tmp_path / "new.csv", index=False)
    assert re.search(r"0\.\d+ mm +0\.\d+ mm", cli("monitor", "with-units", new))

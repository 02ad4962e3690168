"""Drivers, stated signs, explanations and advice, on simulated tables and units whose truth is known."""

import json
import tomllib
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import FOREST, fitted, plant, settled

from benchmarks.units import DELAY, Unit, steered
from softgauge import fit
from softgauge.dynamics.equation import Term
from softgauge.dynamics.shapes import Limits, Shapes, shown_by
from softgauge.schemas.errors import InputError
from softgauge.schemas.loading import recipe_text
from softgauge.simulators.strip_width import simulate
from softgauge.statistics.shapley import shares

UNIT = Unit.drawn(3, samples=250)
ROWS = pd.concat([UNIT.history, UNIT.lab], ignore_index=True)
AUTO = {"naive": {"model": "mean"}, "auto": {"model": "auto"}}


def on_unit(unit, **options):
    options = options or {"target": "quality", "result_delay": DELAY}
    return fit(unit.lab, process=unit.history, **options)


@pytest.fixture(scope="module")
def tracked():
    return on_unit(UNIT)


@pytest.fixture(scope="module")
def flat():
    """y = 10 + 2a − b."""
    return fitted(plant(400), candidates=AUTO).model


def test_a_units_drivers_are_its_true_ones(tracked):
    drivers = tracked.model.drivers["quality"]
    assert {own["input"] for own in drivers} == UNIT.responses.keys()
    for own in drivers:
        assert own["gain"] == pytest.approx(UNIT.gain(own["input"]), rel=0.2)
        assert own["delay"] == pytest.approx(UNIT.delay(own["input"]), abs=10, rel=0.15)
        assert own["low"] < own["gain"] < own["high"]
    assert [own["effect"] for own in drivers] == sorted((own["effect"] for own in drivers), reverse=True)


def test_a_tables_drivers_have_their_gains_in_the_users_units_and_name_their_twins():
    table = plant(400).eval("a = 100 * a").assign(twin=lambda rows: rows["b"] + 0.1 * rows["c"][::-1].to_numpy())
    first, *others = fitted(table).model.drivers["y"]
    assert (first["input"], first["delay"], first["together"], first["doubt"]) == ("a", 0, [], "")
    assert first["low"] < 0.02 < first["high"] < 0.021
    assert np.polyfit(*first["curve"], 1)[0] == pytest.approx(0.02, rel=0.03)
    assert (others[0]["input"], others[0]["together"]) == ("b", ["twin"])
    assert "c" not in [own["input"] for own in others]


def test_each_shape_is_the_filter_that_an_equation_runs():
    shapes, step = Shapes(backs := np.arange(40.0), [Limits()], with_lags=True), np.append(0, np.ones(39))
    for at in np.flatnonzero((shapes.speeds > 0.4) & (shapes.near < 15))[::7]:
        term = Term("x", 1, 0, 0, -9, 9, **shapes.settings(at))
        assert shown_by(shapes.weights[at], backs) == pytest.approx(term.filtered(step), abs=1e-5)


@pytest.mark.parametrize("candidate", [{"model": "auto"}, FOREST, {"model": "svr", "reduction": "selection"}])
def test_a_stated_sign_holds_in_every_row(candidate):
    table = plant(300).eval("y = y + 1.5 * c * c")
    columns = {"a": {"gain": "positive"}, "c": {"gain": {"y": "negative"}}}
    model = fitted(table, columns=columns, candidates={"naive": {"model": "mean"}, "one": candidate}).model
    before = model.predict(table)["y_pred"]
    assert (model.predict(table.eval("c = c + 0.3"))["y_pred"] <= before + 1e-9).all()
    assert (model.predict(table.eval("a = a + 0.3"))["y_pred"] - before).between(0.4, 0.8).all()


def test_a_tracker_obeys_a_stated_sign_and_loses_little_by_a_true_one(tracked):
    recipe, (right, wrong, *_) = tomllib.loads(tracked.recipe), UNIT.responses
    signs = {right: np.sign(UNIT.gain(right)), wrong: -np.sign(UNIT.gain(wrong))}
    for tag, sign in signs.items():
        recipe["columns"][tag] = {"gain": "positive" if sign > 0 else "negative"}
        result = on_unit(UNIT, recipe=recipe)
        if tag == right:
            assert result.verdict["quality"]["rmse"] < 1.2 * tracked.verdict["quality"]["rmse"]
        is_moved = ROWS["time"] > UNIT.lab["time"].iloc[-60]
        rows = ROWS[ROWS["quality"].isna() | ~is_moved]
        moved = rows.assign(**{tag: rows[tag] + is_moved * 0.3 * ROWS[tag].std()})
        change = sign * (result.model.predict(moved)["quality_pred"] - result.model.predict(rows)["quality_pred"])
        assert change.min() > -1e-6
        if tag == right:
            assert change.max() == pytest.approx(0.3 * ROWS[tag].std() * abs(UNIT.gain(tag)), rel=0.25)


def test_shares_are_shapleys_where_groups_act_in_pairs():
    rows, groups = np.random.default_rng(0).normal(size=(5, 5)), np.array([0, 1, 1, 2, 4])

    def estimate(_, x):
        return x[:, 0] * x[:, 1] + np.sin(x[:, 2]) * x[:, 4] + x[:, 3] ** 2

    exact = np.zeros((5, 5))
    for order in permutations([0, 1, 2, 4]):
        for at, group in enumerate(order):
            before, after = (estimate(0, np.where(np.isin(groups, order[:end]), rows, 0.5)) for end in (at, at + 1))
            exact[:, group] += (after - before) / 24
    assert shares(estimate, rows, np.full(5, 0.5), groups, 5)[:, :5, 0] == pytest.approx(exact)


def test_an_explanation_adds_up_and_names_the_cause(flat):
    rows = [{"a": 1.5, "b": 0, "c": 0}, {"a": 0, "b": None, "c": 1}, {"a": None, "b": None, "c": None}]
    answer = flat.explain(rows)
    assert answer.filter(like="y_from_").sum(axis=1)[:2].tolist() == pytest.approx(flat.predict(rows)["y_pred"][:2])
    assert answer["y_from_a"][0] == pytest.approx(3, abs=0.4)
    assert "above its usual" in answer["y_why"][0]
    assert ": a adds " in answer["y_why"][0]
    assert answer.filter(like="y_from_").iloc[2].isna().all()


def test_a_trackers_explanation_gives_each_tag_its_true_part(tracked):
    answer = tracked.model.explain(ROWS[ROWS["quality"].notna() | (ROWS.index > len(UNIT.history) - 900)])[
        -700 - len(UNIT.lab) : -len(UNIT.lab)
    ]
    assert answer.filter(like="_from_").sum(axis=1).to_numpy() == pytest.approx(answer["quality_pred"])
    for tag, response in UNIT.responses.items():
        true = np.convolve(UNIT.history[tag], response)[: len(UNIT.history)][-700:]
        assert np.std(answer[f"quality_from_{tag}"] - true) < 0.5 * true.std()


def test_advice_takes_the_least_moves(flat):
    row = {"a": 0, "b": 0, "c": 0}
    [advice] = flat.advise(row, {"y": 11}, ["a", "b", "c"]).to_dict("records")
    assert (advice["a_move"], advice["b_move"]) == pytest.approx((0.4, -0.2), abs=0.08)
    assert flat.predict(row | {"a": advice["a_advised"], "b": advice["b_advised"]})["y_pred"][0] == pytest.approx(
        11, abs=0.04
    )
    assert advice["reached"]
    assert advice["y_lo"] < 11 < advice["y_hi"]
    assert "c is not moved, since the data shows no clear effect" in advice["advice"]


def test_advice_stays_within_limits_and_the_domain(flat):
    [limited] = flat.advise({"a": 0, "b": 0, "c": 0}, {"y": 11}, {"a": (None, 0.1), "b": None}).to_dict("records")
    assert (limited["a_advised"], limited["b_advised"]) == pytest.approx((0.1, -0.8), abs=0.12)
    assert limited["a_advised"] <= 0.1
    twins = fitted(plant(400).eval("c = a + 0.1 * c").eval("y = y + 2 * c")).model
    [far] = twins.advise({"a": 0, "b": 0, "c": 0}, {"y": 14}, "a").to_dict("records")
    assert not far["reached"]
    assert 0.1 < far["a_move"] < 0.7
    assert twins.predict({"a": far["a_advised"], "b": 0, "c": 0})["in_domain"][0]


def test_advice_refuses_a_gain_that_changes_its_sign():
    table = plant(400).assign(y=lambda rows: rows["y"] + rows["c"] * np.where(rows.index < 300, 1, -0.5))
    with pytest.raises(InputError, match=r"c is not moved, since its gain is not steady.*can move 'a', 'b'"):
        fitted(table).model.advise(table[:1], {"y": 11}, "c")


@pytest.mark.parametrize(
    ("aim", "move", "said"),
    [
        ({"Y1": 1}, "a", "Did you mean 'y'"),
        ({"y": np.nan}, "a", "must be a number"),
        ({"y": 1}, {"a": (2, 1)}, "no value"),
    ],
)
def test_a_wrong_question_is_refused(flat, aim, move, said):
    with pytest.raises(InputError, match=said):
        flat.advise(plant(1), aim, move)


def test_advice_closes_the_gap_on_a_unit_and_says_when(tracked):
    tags, now = list(UNIT.responses), tracked.model.predict(ROWS)["quality_pred"][len(UNIT.history) - 1]
    aim = now + 1.5 * np.sign(50 - now)
    [advice] = tracked.model.advise(ROWS, {"quality": aim}, tags).to_dict("records")
    assert UNIT.left_of_gap({tag: advice[f"{tag}_move"] for tag in tags}, aim) < 0.2
    [one] = tracked.model.advise(ROWS, {"quality": aim}, tags[0]).to_dict("records")
    assert one["quality_delay"] == pytest.approx(UNIT.delay(tags[0]), abs=10, rel=0.15)


@pytest.mark.parametrize("kind", ["analyser", "operator"])
def test_under_feedback_advice_refuses_until_the_sign_is_stated(kind):
    unit = steered(0, kind, 4_000)
    result, rows = on_unit(unit), pd.concat([unit.history, unit.lab])
    with pytest.raises(
        InputError, match=r"valve is not moved, since (it seems to be moved in answer|the data shows no)"
    ):
        result.model.advise(rows, {"quality": 51}, "valve")
    if kind == "operator":  # whose whims show the true gain
        recipe = tomllib.loads(result.recipe)
        recipe["columns"]["valve"] = {"gain": "positive"}
        [advice] = on_unit(unit, recipe=recipe).model.advise(rows, {"quality": 51}, "valve").to_dict("records")
        assert advice["valve_move"] == pytest.approx((51 - advice["quality_unmoved"]) / 2, rel=0.25)


def test_for_strips_advice_is_the_set_point_that_keeps_narrow_ones_rare():
    strips, recipe = simulate(900), tomllib.loads(recipe_text("strip-width"))
    recipe |= {"candidates": {"naive": {"model": "mean"}, "linear": {"model": "linear"}}}
    model = fit(strips[:700], recipe=recipe).model
    later, aim = strips[700:], {"mean_width_chance_narrow": 0.03}
    advice = model.advise(later, aim)
    errors = later["mean_width"] - advice["mean_width_pred"]
    assert (advice["mean_width_aim"] >= advice["mean_width_pred"] - 1e-6).all()
    assert (advice["mean_width_aim"] + errors < later["target_width"]).mean() < 0.04
    risky = later[advice["mean_width_aim"] > advice["mean_width_pred"] + 0.1][:10]
    moved = model.advise(risky, aim, "e2_5_draft")
    chances = model.predict(risky.assign(e2_5_draft=moved["e2_5_draft_advised"]))["mean_width_chance_narrow"]
    assert moved["reached"].any()
    assert chances[moved["reached"]].between(0.02, 0.03).all()


def test_the_equation_is_scored_on_rows_that_it_did_not_see():
    table = plant(300).assign(y=lambda rows: rows["y"] + 3 * rows["c"] * (rows.index >= 240))
    insight = fitted(table, split={"kind": "time"}).model.insights["y"]
    assert insight.equation_rmse == pytest.approx(np.hypot(0.3, 3 * np.sqrt(np.mean(table["c"][240:] ** 2))), rel=0.05)


def test_the_commands_give_pythons_answers(tracked, cli, tmp_path):
    tracked.register("unit")
    history, lab = settled(tmp_path / "history.csv", UNIT.history[-600:]), settled(tmp_path / "lab.csv", UNIT.lab)
    both, tag = ("unit", history, "--with", f"lab={lab}"), next(iter(UNIT.responses))
    rows = pd.concat([pd.read_csv(history), pd.read_csv(lab)], ignore_index=True)
    assert cli("drivers", "unit", "--json")["drivers"] == json.loads(json.dumps(tracked.model.drivers))
    assert tag in cli("drivers", "unit")
    for _ in range(2):
        cli("explain", *both, "-o", tmp_path / "why.csv")
    expected = tracked.model.explain(rows)[:600].filter(like="_from_")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "why.csv").filter(like="_from_"), expected, atol=1e-6)
    [sentence] = tracked.model.advise(rows, {"quality": 50.5}, {tag: (0, None)})["advice"]
    assert cli("advise", *both, "--aim", "Quality=50,5", "--move", f"{tag}=0:").strip() == sentence
    assert "Write an aim as" in cli("advise", *both, "--aim", "quality", "--move", tag, code=2)

"""The commands that fit a model, or what to do if none helps."""

from shlex import quote

from softgauge.model.model import Model
from softgauge.report.drivers import insights_of
from softgauge.report.page import Section
from softgauge.report.wording import amount

_TITLE = "What next?"
_CURE = (
    "More rows or other inputs can make a model help; more tuning will not. Check that each result carries the time "
    "of its sampling, and that the inputs which the physics names are there and did move. Then train again."
)


def next_section(model: Model | None, name: str, has_skill: bool, is_registered: bool) -> Section:
    if model is None:
        return Section(_TITLE, ["Train again without --as-published, for honest scores and a model."])
    recipe, insights, join = model.recipe, insights_of(model), model.recipe.join
    results = f" --with {join.targets}=RESULTS" if join and join.by == "time" and model.is_replayed else ""
    on = f"{name} DATA{results}"
    commands = {"Predict for new rows": f"predict {on} -o predictions.csv"}
    if recipe.position:
        commands["Map a survey grid"] = f"map {name} GRID -o maps"
    if recipe.named("series"):
        commands["Work out an order"] = f"order {on} --lead-time MONTHS -o order.csv"
    driven = {target: own for target, own in insights.items() if own.drivers and has_skill}
    if driven:
        commands["See why each prediction is high or low"] = f"explain {on} -o reasons.csv"
    is_plant = not (recipe.position or recipe.named("series"))  # nobody steers a seam or a demand
    steady = [(target, d.input) for target, own in driven.items() for d in own.drivers if not d.doubt]
    movable = [(target, tag) for target, tag in steady if tag != model.recipe.targets[target].reference]
    if is_plant and movable:
        aim, move = quote(f"{movable[0][0]}=VALUE"), quote(movable[0][1])
        commands["Find the least move that reaches an aim"] = f"advise {on} --aim {aim} --move {move}"
    if is_plant and driven:
        errors = "; ".join(
            f"{target} {amount(own.equation_rmse, unit)} against the model's {amount(own.model_rmse, unit)}"
            for target, own in insights.items()
            for unit in [recipe.targets[target].unit]
        )
        commands[f"Hand a short equation to the control system (held-out RMSE: {errors})"] = f"export {name} -o FILE.st"
    if is_plant and (time := recipe.named("time")) and recipe.columns[time].type == "date":
        commands["Run it on the plant's own readings, as a job in jobs.toml"] = "live"
    said = [] if has_skill else [_CURE]
    said += [] if is_registered else [f'The commands need it registered: result.register("{name}").']
    return Section(_TITLE, said, commands={purpose: f"softgauge {command}" for purpose, command in commands.items()})

"""The jobs file: what `softgauge up` runs, and when."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import Field, model_validator

from softgauge.schemas.columns import FileOptions, Section
from softgauge.schemas.errors import did_you_mean
from softgauge.schemas.loading import BUILT_IN, load_recipe

EXAMPLE = Path(__file__).parent / "templates" / "jobs.toml"


class Job(Section):
    do: Literal["train", "predict", "monitor"]
    recipe: str
    data: Path
    cron: str
    timezone: str
    joined: Annotated[dict[str, Path], Field(max_length=1)] = {}
    file: FileOptions = FileOptions()
    output: Path | None = None
    retrain_on: Path | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        try:
            CronSim(self.cron, datetime.now())
        except CronSimError as error:
            raise ValueError(f"cron '{self.cron}' is wrong ({error}). '0 2 * * *' means daily at 02:00.") from None
        if self.timezone not in (zones := available_timezones()):
            raise ValueError(f"'{self.timezone}' is no time zone.{did_you_mean(self.timezone, zones)}")
        if (self.do == "predict") != bool(self.output):
            raise ValueError("A job needs an output if, and only if, it predicts.")
        if self.retrain_on and self.do != "monitor":
            raise ValueError("retrain_on is for a job that monitors.")
        return self

    def parameters(self, folder: Path) -> dict[str, object]:
        """Its flow's parameters. Paths count from the jobs file's folder."""

        def located(path: Path | str) -> str:
            return str((folder / Path(path).expanduser()).resolve())

        recipe = self.recipe if self.recipe in BUILT_IN else located(self.recipe)
        name = load_recipe(recipe).name
        retraining = {"retrain_recipe": recipe, "retrain_on": located(self.retrain_on)} if self.retrain_on else {}
        own: dict[str, Mapping[str, object]] = {
            "train": {"recipe": recipe, "skip_unchanged": True},
            "predict": {"name": name, "output": located(self.output or "")},
            "monitor": {"name": name, **retraining},
        }
        joined = "".join(f"{role}={located(path)}" for role, path in self.joined.items())
        return {"data": located(self.data), "joined": joined, "file": self.file.model_dump(), **own[self.do]}


class Jobs(Section):
    jobs: dict[Annotated[str, Field(pattern=r"^\w[\w .-]*$")], Job] = {}

    @model_validator(mode="after")
    def _spare_the_operators_deployments(self) -> Self:
        if taken := [name for name, job in self.jobs.items() if name == job.do]:
            raise ValueError(f"'{taken[0]}' is the name of the operators' deployment. Give the job another.")
        return self

    def checked(self, folder: Path) -> list[dict[str, object]]:
        """All jobs' parameters, so that a wrong recipe shows at the start and not at night."""
        return [job.parameters(folder) for job in self.jobs.values()]

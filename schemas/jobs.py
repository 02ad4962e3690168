"""The jobs file: what `softgauge up` runs, and when."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import available_timezones

from pydantic import Discriminator, Field, NonNegativeFloat, PositiveFloat, Tag, field_validator, model_validator

from softgauge.schemas.columns import FileOptions, Section
from softgauge.schemas.cron import checked_cron
from softgauge.schemas.errors import did_you_mean
from softgauge.schemas.links import FolderLink, SqlLink
from softgauge.schemas.loading import BUILT_IN, load_recipe
from softgauge.schemas.opcua import OpcLink
from softgauge.schemas.windows import file_names

EXAMPLE = Path(__file__).parent / "templates" / "jobs.toml"
# In place of a file: `live:JOB` is what a live job has kept, and `sources:JOB:FILE` what a job of that jobs file reads.
KEPT, SOURCES = "live:", "sources:"
_ORDER_KEYS = ("lead_time", "service_level", "stock", "plan", "budget", "fleet")


def _kind_of_link(given: Any) -> str | None:
    kinds = [key for key in ("sql", "opcua", "folder") if key in given] if isinstance(given, dict) else []
    return f"[{kinds[0]}]" if len(kinds) == 1 else None


Link: TypeAlias = SqlLink | OpcLink | FolderLink
_Link: TypeAlias = Annotated[
    Annotated[SqlLink, Tag("[sql]")] | Annotated[OpcLink, Tag("[opcua]")] | Annotated[FolderLink, Tag("[folder]")],
    Discriminator(_kind_of_link, custom_error_type="link", custom_error_message="Give one of sql, opcua and folder."),
]


def _located(folder: Path, path: Path | str) -> str:
    return str((folder / Path(path).expanduser()).resolve())


class Reading(Section):
    """The part of a job that reads a plant."""

    recipe: str
    process: _Link | None = None
    lab: _Link | None = None
    line: str | None = None
    every: Annotated[float, Field(ge=0.01, le=86_400)] = 60

    def model_name(self, folder: Path) -> str:
        return load_recipe(_located(folder, self.recipe)).name if self.recipe.endswith(".toml") else self.recipe


class LiveJob(Reading):
    do: Literal["live"]
    process: _Link
    write: list[_Link] = []
    timezone: str | None = None
    stale: PositiveFloat | None = None
    keep_days: Annotated[float, Field(ge=1, le=36_500)] = 365

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        FileOptions(timezone=self.timezone)
        read = [link.folder for link in (self.process, self.lab) if isinstance(link, FolderLink)]
        if any(isinstance(link, FolderLink) and link.folder in read for link in self.write):
            raise ValueError("The daily files would be taken for exports. Write them to another folder.")
        return self

    def located(self, folder: Path) -> Self:
        """With its paths counted from the jobs file's folder, and with the model's name as its recipe."""
        links = {"process": self.process.located(folder), "lab": self.lab and self.lab.located(folder)}
        write = [link.located(folder) for link in self.write]
        return self.model_copy(update=links | {"write": write, "recipe": self.model_name(folder)})


class Job(Reading):
    do: Literal["train", "predict", "monitor", "order", "map", "trend", "live"]
    data: Path | None = None
    cron: str
    timezone: str
    joined: Annotated[dict[str, Path], Field(max_length=1)] = {}
    file: FileOptions = FileOptions()
    output: Path | None = None
    retrain_on: Path | None = None
    lead_time: float | str | None = None
    service_level: float | str = "0.95"
    stock: Path | None = None
    plan: Path | None = None
    budget: NonNegativeFloat | None = None
    fleet: PositiveFloat | None = None
    days: Annotated[float, Field(gt=0, le=36_500)] = 365

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        checked_cron(self.cron)
        if self.timezone not in (zones := available_timezones()):
            raise ValueError(f"'{self.timezone}' is no time zone.{did_you_mean(self.timezone, zones)}")
        if (self.do in ("train", "monitor")) == bool(self.output):
            raise ValueError("A job that trains or monitors has no output, and any other needs one.")
        if self.do == "order" and self.lead_time is None:
            raise ValueError("An order needs a lead_time.")
        if self.do != "order" and (misplaced := self.model_fields_set & set(_ORDER_KEYS)):
            raise ValueError(f"{min(misplaced)} is for a job that orders.")
        if self.retrain_on and self.do != "monitor":
            raise ValueError("retrain_on is for a job that monitors.")
        if bool(self.data) == bool(self.process) or (self.lab and not self.process):
            raise ValueError("Give either `data`, or the sources `process` and `lab`.")
        return self

    def parameters(self, jobs_file: Path, own_name: str) -> dict[str, object]:
        """Its flow's parameters. Paths count from the jobs file's folder. Sources and secrets stay in that file."""

        def located(path: Path | str) -> str:
            return str(path) if str(path).startswith(KEPT) else _located(jobs_file.parent, path)

        file = Path(located(self.recipe))
        is_file = self.recipe not in BUILT_IN and (file.suffix == ".toml" or file.is_file())
        recipe, name = (
            (str(file), load_recipe(file).name) if is_file else (self.recipe, self.recipe.removeprefix("model:"))
        )
        retraining = {"retrain_recipe": recipe, "retrain_on": located(self.retrain_on)} if self.retrain_on else {}
        writing = {"name": name, "output": located(self.output or "")}
        terms = {"lead_time": str(self.lead_time).removesuffix(".0"), "service_level": str(self.service_level)}
        lists = {"stock": self.stock and located(self.stock), "plan": self.plan and located(self.plan)}
        own: dict[str, Mapping[str, object]] = {
            "train": {"recipe": recipe, "skip_unchanged": True},
            "order": {**writing, **terms, **lists, "budget": self.budget, "fleet": self.fleet},
            "monitor": {"name": name, **retraining},
        }
        joined = "".join(f"{role}={located(path)}" for role, path in self.joined.items())
        data = located(self.data) if self.data else f"{SOURCES}{own_name}:{jobs_file.resolve()}"
        return {"data": data, "joined": joined, "file": self.file.model_dump(), **own.get(self.do, writing)}


def _kind_of_job(given: Any) -> str:
    return "[live]" if isinstance(given, dict) and given.get("do") == "live" else "[scheduled]"


class Jobs(Section):
    jobs: dict[
        Annotated[str, Field(pattern=r"^\w[\w .-]*$")],
        Annotated[Annotated[Job, Tag("[scheduled]")] | Annotated[LiveJob, Tag("[live]")], Discriminator(_kind_of_job)],
    ] = {}
    _name_files = field_validator("jobs")(lambda jobs: file_names(jobs))

    @model_validator(mode="after")
    def _spare_the_operators_deployments(self) -> Self:
        if taken := [name for name, job in self.scheduled.items() if name == job.do]:
            raise ValueError(f"'{taken[0]}' is the name of the operators' deployment. Give the job another.")
        return self

    @model_validator(mode="after")
    def _share_no_output(self) -> Self:
        links = [link for job in self.jobs.values() if isinstance(job, LiveJob) for link in job.write]
        places = [(link.sql, link.table) for link in links if isinstance(link, SqlLink)]
        places += [(link.opcua, node) for link in links if isinstance(link, OpcLink) for node in link.nodes.values()]
        if shared := [place for (_, place), count in Counter(places).items() if count > 1]:
            raise ValueError(f"Two outputs write to '{shared[0]}'. Give each its own.")
        return self

    @property
    def scheduled(self) -> dict[str, Job]:
        return {name: job for name, job in self.jobs.items() if isinstance(job, Job)}

    def live(self, folder: Path) -> dict[str, LiveJob]:
        return {name: job.located(folder) for name, job in self.jobs.items() if isinstance(job, LiveJob)}

    def checked(self, jobs_file: Path) -> list[dict[str, object]]:
        """All schedules' parameters, so that a wrong recipe shows at the start and not at night."""
        return [job.parameters(jobs_file, name) for name, job in self.scheduled.items()]

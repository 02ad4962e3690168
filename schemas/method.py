"""What a recipe can say about the method: features, split, candidates and limits."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from softgauge.schemas.columns import FileOptions, Section, Share

NaiveRule = Literal["mean", "latest", "previous", "spatial", "series-mean", "rate", "croston", "sba", "tsb"]
ModelKind = Literal[
    "auto", "forest", "svr", "knn", "linear", "boosting", "adaboost", "network", "lssvr", "robust-lssvr",
    "elm",
]  # fmt: skip
ReplayedKind = Literal["tracker", "pls-bias"]
Metric = Literal["rmse", "mae", "mse", "sse", "mape", "r2", "scaled_error", "relative_error", "slope"]


class Join(Section):
    """Inputs and targets come in two tables, which `--with` calls by these names."""

    by: Literal["time", "key", "position"]
    inputs: str
    targets: str
    key: str | None = None
    within_minutes: NonNegativeFloat = 60
    on_change: bool | list[str] | None = None  # the log's blanks may show further tags than those listed
    radius: NonNegativeFloat = 50
    file: FileOptions = FileOptions()

    def holds(self, tag: str, seems_on_change: bool = False) -> float:
        """For how many minutes an entry holds. That of a tag which is logged on change does until the next."""
        stated = self.on_change
        is_on_change = stated if isinstance(stated, bool) else seems_on_change or tag in (stated or ())
        return float("inf") if is_on_change else self.within_minutes


class Lags(Section):
    targets: PositiveInt
    inputs: NonNegativeInt = 1
    result_delay: NonNegativeFloat | None = None  # unstated, a result is back only after the next sample
    long_stop: NonNegativeFloat | None = None

    @property
    def depth(self) -> int:
        return max(self.targets, self.inputs)


class Demand(Section):
    """The target is a monthly demand for each series."""

    history: bool = True
    exposure: str | None = None


class Split(Section):
    kind: Literal["random", "time", "group"] = "random"
    test: Share = 0.2
    folds: Annotated[int, Field(ge=2, le=20)] = 5


class Candidate(Section):
    model: Literal[NaiveRule, ModelKind, ReplayedKind]
    settings: dict[str, Any] = {}
    reduction: Literal["selection", "scores"] | None = None
    variance: Annotated[float, Field(gt=0, le=1)] = 0.85
    loading: Share = 0.7
    tuner: Literal["grid", "gapso", "nsga2"] = "grid"
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    bounds: dict[str, tuple[int | float, int | float]] = {}
    search: dict[str, Any] = {}
    levels: bool = True
    joint: bool = False
    pick_groups: bool = False
    repeats: NonNegativeInt = 0
    planted_outliers: NonNegativeInt = 0
    oob_importance: bool = False
    max_rows: Annotated[int, Field(ge=20)] | None = None

    @model_validator(mode="after")
    def _tuner_has_its_space(self) -> Self:
        if (self.tuner == "grid") == bool(self.bounds) or (self.bounds and self.grid):
            raise ValueError("The tuner 'grid' takes a grid; 'gapso' and 'nsga2' take bounds.")
        if any(low >= high for low, high in self.bounds.values()):
            raise ValueError("Each pair of bounds must go from low to high.")
        if self.oob_importance and (self.model != "forest" or self.reduction):
            raise ValueError("oob_importance is for a forest without a reduction.")
        if self.joint and self.is_naive:
            raise ValueError("A naive rule cannot be joint.")
        if self.is_replayed and (further := self.model_dump(exclude_defaults=True).keys() - {"model"}):
            raise ValueError(f"'{self.model}' finds its own settings, and takes no '{min(further)}'.")
        return self

    @property
    def is_studied(self) -> bool:
        return bool(self.repeats or self.planted_outliers or self.oob_importance or self.pick_groups)

    @property
    def is_replayed(self) -> bool:
        return self.model in get_args(ReplayedKind)

    @property
    def is_naive(self) -> bool:
        return self.model in get_args(NaiveRule)


class Published(Section):
    """What `--as-published` changes, besides showing PCA all rows and every target all inputs."""

    split: Split
    steering: Share | None = None


class Demo(Section):
    """A smaller budget for `softgauge demo`."""

    max_rows: Annotated[int, Field(ge=20)]


class Monitor(Section):
    max_outside: Share = 0.2
    max_error_ratio: Annotated[float, Field(gt=1)] = 1.5
    min_coverage: Share = 0.75

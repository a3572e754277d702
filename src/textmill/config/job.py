"""The job: everything a user can say about what to learn, from YAML, flags or Python."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, TypeAdapter, field_serializer, model_validator

from textmill.config.reading import ColumnKind, ReadOptions, Settings
from textmill.system.environment import without_secrets

Metric = Literal["macro_f1", "accuracy", "macro_recall", "roc_auc", "average_precision", "log_loss"]
Preset = Literal["fast", "balanced", "best"]
Event = Literal["promotion", "refusal", "failure", "drift", "stale", "score"]
PRESET_SECONDS: dict[Preset, float] = {"fast": 30, "balanced": 300, "best": 1200}
NAME_PATTERN = r"\w[\w.\-]{0,99}"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _duration(value: Any) -> Any:
    if isinstance(value, str) and (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", value)):
        return timedelta(**{_UNITS[match[2] or "s"]: float(match[1])})
    return value


Label = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is bool else value)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Share = Annotated[float, Field(ge=0, le=1)]
Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0))]


def _floor_or_floors(value: Any) -> Any:
    """Check the value as the one form that it has, so that a mistake gets one message."""
    overall = Annotated[float, Field(gt=0, lt=1)]
    form: Any = dict[Label, Share] if isinstance(value, dict) else overall
    return TypeAdapter(form).validate_python(value)


class SplitSettings(Settings):
    share: float | None = Field(None, gt=0, lt=1)
    folds: int = Field(5, ge=2, le=20)
    group: str | None = None
    time: str | None = None


class ValidationSettings(Settings):
    max_unusable: Share = 0.05
    classes: Annotated[list[Label], BeforeValidator(_listed)] = []
    suites: Names = []


class DriftSettings(Settings):
    data: str | None = None
    retrain: bool = False
    cron: str | None = None
    every: Duration | None = None

    @field_serializer("data", when_used="json-unless-none")
    def _mask_url(self, url: str) -> str:
        return without_secrets(url)


class Job(ReadOptions):
    """The settings of a training job. docs/jobs.md describes every key."""

    name: str = Field(pattern=f"^{NAME_PATTERN}$")
    data: str
    query: str | None = None
    test: Names = []
    unlabelled: Names = []

    text: Names = []
    label: Names = []
    label_rule: str | None = None
    label_separator: str | None = Field(None, min_length=1)
    label_vectors: bool | None = None
    multilabel: bool | None = None
    blank_is_zero: bool | None = None
    label_type: Literal["str", "int", "bool"] = "str"
    classes: str | None = None
    class_names: dict[Label, Label] = {}
    feature: Names = []
    feature_kinds: dict[str, ColumnKind] = {}
    fill_gaps: bool = False
    id: str | None = None
    validation: ValidationSettings = ValidationSettings()
    split: SplitSettings = SplitSettings()

    metric: Metric = "macro_f1"
    positive: Label | None = None
    min_score: float | None = None
    min_precision: Annotated[float | dict[Label, Share], BeforeValidator(_floor_or_floors)] = {}
    min_recall: dict[Label, Share] = {}
    slices: Names = []
    reject_unfamiliar: float | None = Field(None, ge=0, lt=1)
    max_latency_ms: float | None = Field(None, gt=0)

    preset: Preset = "balanced"
    budget: float | None = Field(None, gt=0)
    trials: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, lt=2**31)
    encoder: str | None = None
    search: dict[str, Any] = {}
    variants: dict[str, dict[str, Any]] = {}
    all_variants: bool = False
    blend: bool = True
    cluster: str | None = None

    accept_changes: bool = False
    allow_new_classes: bool = False
    no_promote: bool = False
    force: bool = False
    trial_rows: int | None = Field(None, ge=20)

    cron: str | None = None
    every: Duration | None = None
    timezone: str | None = None
    max_age: Duration | None = None
    webhook: str | None = Field(None, repr=False)
    notify: Annotated[list[Event], BeforeValidator(_listed)] = list(get_args(Event))
    drift: DriftSettings = DriftSettings()

    @property
    def seconds(self) -> float:
        """The time budget. It is infinite if the job gives `trials` and no `budget`."""
        if self.budget is not None:
            return self.budget
        return PRESET_SECONDS[self.preset] if self.trials is None else float("inf")

    @property
    def overall_precision(self) -> float | None:
        """`min_precision` if it is one number, which the model meets by withholding answers."""
        return None if isinstance(self.min_precision, dict) else self.min_precision

    @property
    def class_precisions(self) -> dict[str, float]:
        """`min_precision` if it names classes. These floors never withhold an answer."""
        return self.min_precision if isinstance(self.min_precision, dict) else {}

    @property
    def min_familiarity(self) -> float:
        """The familiarity under which an answer is withheld. At 0, none is."""
        if self.reject_unfamiliar is not None:
            return self.reject_unfamiliar
        return 0.01 if self.overall_precision else 0.0

    @property
    def repeatable(self) -> bool:
        """Whether the run has no time limit, and so gives the same model each time."""
        return self.trials is not None and self.budget is None

    # Prefect and MLflow record a job in its JSON form, so that form must hold no secret.
    @field_serializer("data", "classes", "cluster", when_used="json-unless-none")
    def _mask_url(self, url: str) -> str:
        return without_secrets(url)

    @field_serializer("test", "unlabelled", when_used="json")
    def _mask_urls(self, urls: list[str]) -> list[str]:
        return [without_secrets(url) for url in urls]

    @field_serializer("webhook", when_used="json-unless-none")
    def _mask_webhook(self, _: str) -> str:
        return "***"  # a Slack webhook's path is its password

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.label and self.label_rule:
            raise ValueError("give `label` or `label_rule`, not both")
        if self.split.group and self.split.time:
            raise ValueError("give `split.group` or `split.time`, not both")
        if self.cron and self.every:
            raise ValueError("give `cron` or `every`, not both")
        if self.drift.cron and self.drift.every:
            raise ValueError("give `drift.cron` or `drift.every`, not both")
        return self

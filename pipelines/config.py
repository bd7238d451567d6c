"""The configuration: what to learn from, and where to keep the results. Imports no TensorFlow."""

import glob
import os
from collections.abc import Sequence
from typing import Annotated, Any, get_args

import pydantic
from pydantic_core import ErrorDetails

from adanet_tfx.components.adanet_trainer.options import DEFAULT_TIME_BUDGET, SearchOptions
from adanet_tfx.components.evaluator.options import EvaluatorOptions
from adanet_tfx.components.schema_gate.options import Gate
from adanet_tfx.components.table_example_gen.options import Spans
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.pipelines import config_file
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig
from adanet_tfx.tables.layout import Task
from adanet_tfx.tables.options import Columns, Format

Text = Annotated[str, pydantic.Field(min_length=1)]

FLAGS = ("data", "label", "root", "task", "time_budget")


class Config(pydantic.BaseModel):
    """One pipeline.

    Attributes:
        time_budget: Seconds for the search; or None, to stop at `search.max_iterations`.
        transform: A Python file that defines `preprocessing_fn`, for a Transform step.
        keep_runs: How many runs keep their models and reports. By default, all do.
        beam_args: Options for the Beam pipelines inside the steps.
    """

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )

    name: str = pydantic.Field(default="adanet", pattern=r"^[A-Za-z0-9][-\w]{0,62}$")
    data: Text
    label: Text
    root: Text
    task: Task | None = None
    time_budget: pydantic.PositiveFloat | None = DEFAULT_TIME_BUDGET
    format: Format = Format()
    columns: Columns = Columns()
    spans: Spans = Spans()
    gate: Gate = Gate()
    transform: Text | None = None
    search: SearchOptions = SearchOptions()
    evaluator: EvaluatorOptions = EvaluatorOptions()
    keep_runs: pydantic.PositiveInt | None = None
    beam_args: tuple[str, ...] = ()
    kubeflow: KubeflowConfig | None = None

    @pydantic.field_validator("root")
    @classmethod
    def _not_a_pattern(cls, root: str) -> str:
        if glob.has_magic(root):
            raise ValueError("TFX reads * ? and [ in a path as a pattern; use a folder with none")
        return root

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> "Config":
        self.search.require_end(self.time_budget)
        self.search.require_stable_features(has_transform=self.transform is not None)
        self.evaluator.check(tasks=[self.task] if self.task else [])
        return self


def load(path: str | None = None, **overrides: Any) -> Config:
    """Reads the file at `path`, if any, and lays over it the `overrides` that are not None.

    Paths in the file are relative to the file, and paths among the overrides to the current folder.
    """
    given = {key: value for key, value in overrides.items() if value is not None}
    fields = config_file.read(path) if path else {}
    try:
        return Config.model_validate(fields | config_file.anchor(given, os.curdir))
    except pydantic.ValidationError as error:
        problems = (_explain(problem, path, given) for problem in error.errors())
        raise InputError("\n".join(dict.fromkeys(problems))) from None


def format_of(path: str | None) -> Format:
    """Returns a file's `format`, whether or not the file has the keys that a run needs."""
    return load(path, data="unused", label="unused", root="unused").format


def _explain(problem: ErrorDetails, path: str | None, given: dict[str, Any]) -> str:
    location = problem["loc"]
    key = ".".join(map(str, location))
    flag = "--" + key.replace("_", "-")
    if problem["type"] == "missing" and key in FLAGS:
        return f"Pass {flag}, or set {key}: in {path or 'a --config file'}."
    if problem["type"] == "extra_forbidden":
        return f'{path or "config"}: unknown key "{key}".{_nearest_key(location)}'
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    where = [flag] if key in given and key in FLAGS else [path or "config", key]
    return ": ".join(filter(None, [*where, message])) + "."


def _nearest_key(location: Sequence[int | str]) -> str:
    *parents, unknown = map(str, location)
    section: Any = Config
    for name in parents:
        if name in section.model_fields:
            section = _model_in(section.model_fields[name].annotation) or section
    elsewhere = (
        f' Did you mean "{name}.{unknown}"?'
        for name, field in section.model_fields.items()
        if unknown in getattr(_model_in(field.annotation), "model_fields", ())
    )
    return next(elsewhere, "") or did_you_mean(unknown, section.model_fields)


def _model_in(annotation: Any) -> Any:
    """Returns the model in an annotation such as `tuple[Model, ...] | None`, if there is one."""
    if hasattr(annotation, "model_fields"):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)

"""What to learn, and how to search. Imports no TensorFlow."""

from typing import Literal

import pydantic

from adanet_tfx.errors import InputError
from adanet_tfx.tables.layout import Task

Retraining = Literal["search", "replay", "grow"]

DEFAULT_TIME_BUDGET = 60.0
# Stands in for `accelerator` in a pod that was given one.
ACCELERATOR_VARIABLE = "ADANET_ACCELERATOR"


class SearchOptions(pydantic.BaseModel):
    """The search, apart from its time budget.

    Attributes:
        max_iteration_steps: Caps each candidate's optimiser steps or trees.
        module: A Python file that defines `make_generator(problem)`, or `run_fn(fn_args)`.
        retrain: What to do with the search behind the served model, if there is one.
        search_every: Replaying and growing give way to a fresh search after this many models.
        max_values: How many values (rows times columns) to hold in memory.
        accelerator: Fail unless this kind of device is there. By default, the best that is.
        placement: Whether several devices or workers share each network, or deal them out.
    """

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)

    seed: int = pydantic.Field(default=0, ge=0, lt=2**31)
    trees: bool = True
    networks: bool = True
    max_iterations: pydantic.PositiveInt | None = None
    max_iteration_steps: pydantic.PositiveInt | None = None
    module: str | None = None
    retrain: Retraining = "replay"
    search_every: pydantic.PositiveInt = 30
    max_values: pydantic.PositiveInt = 20_000_000
    accelerator: Literal["cpu", "gpu", "tpu"] | None = None
    placement: Literal["replication", "round_robin"] = "replication"
    precision: Literal["float32", "bfloat16"] = "float32"

    @pydantic.model_validator(mode="after")
    def _has_candidates(self) -> "SearchOptions":
        if not (self.trees or self.networks or self.module):
            raise ValueError("with neither trees nor networks there is nothing to search")
        return self

    def require_end(self, time_budget: object) -> None:
        if time_budget is None and self.max_iterations is None:
            raise InputError("a search with no time_budget needs max_iterations, or it never ends")

    def require_stable_features(self, *, has_transform: bool) -> None:
        if has_transform and self.retrain == "grow":
            raise InputError(
                "retrain: grow cannot follow a Transform step, whose outputs change their meaning "
                "from run to run. Use replay or search."
            )


class TrainerOptions(pydantic.BaseModel):
    """Everything that `run_fn` is told. In the stock Trainer, this is the `custom_config`.

    Attributes:
        task: By default, inferred from the label.
        classes: In order; a binary task's second is the positive one. By default, those that
            the train split has, sorted.
        base_run: The `model_run` folder of the model to replay or grow.
    """

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    label: str
    task: Task | None = None
    classes: tuple[str, ...] = ()
    weight_column: str | None = None
    time_budget: pydantic.PositiveFloat | None = DEFAULT_TIME_BUDGET
    search: SearchOptions = SearchOptions()
    base_run: str | None = None

    @pydantic.model_validator(mode="after")
    def _ends(self) -> "TrainerOptions":
        self.search.require_end(self.time_budget)
        return self

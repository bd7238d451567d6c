"""Everything that an Estimator can be told."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adanet_tfx import replay
from adanet_tfx.data.encoder import Encoder
from adanet_tfx.distributed.options import Distribution
from adanet_tfx.ensemble import ComplexityRegularizedEnsembler, Ensembler, GrowStrategy, Strategy
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.heads import Head
from adanet_tfx.interop.tf_estimator import heads as stock_heads
from adanet_tfx.search.scorer import MetricFn, check_metric_fn
from adanet_tfx.search.selection import Evaluator, ReportMaterializer
from adanet_tfx.subnetwork import Generator
from adanet_tfx.training.hooks import EarlyStopping

# Options of the default ensembler that an Estimator takes directly.
_ENSEMBLER_OPTIONS = (
    "mixture_weight_type",
    "warm_start_mixture_weights",
    "adanet_lambda",
    "adanet_beta",
    "use_bias",
)
# Options of adanet 0.9.0 that have nothing left to do.
_RETIRED = {
    "adanet_loss_decay": "candidates are compared on the same rows, not by moving averages",
    "global_step_combiner_fn": "an iteration counts the steps of its longest candidate",
    "report_dir": "reports are kept in model_dir, and report() returns them",
    "mixture_weight_initializer": "weights are solved; to fix them, give mixture_weights",
    "enable_v2_checkpoint": "there is one checkpoint format",
    "delay_secs_per_worker": "workers start together",
    "max_worker_delay_secs": "workers start together",
    "worker_wait_secs": "workers start together",
}
_POSITIVE = (
    "max_iteration_steps",
    "max_iterations",
    "time_budget",
    "save_checkpoints_steps",
    "save_summary_steps",
    "log_step_count_steps",
)


@dataclass(frozen=True, kw_only=True)
class Settings(Distribution):
    """The Estimator's options. Those for devices and workers are `Distribution`'s.

    Attributes:
        max_iteration_steps: The most steps that a candidate takes.
        max_iterations: The search ends after this many.
        time_budget: The search ends after this many seconds, counted across restarts.
        evaluator: The selection rows. By default they are the training rows.
        force_grow: The previous ensemble cannot win, and newcomers are not pruned.
        encoder: Preprocessing that all members share. By default, the generator's choice.
        metric_fn: Takes any of `features`, `labels`, `predictions` and `weights`, for all rows at
            once, and returns numbers or updated Keras metrics by name.
        warm_start_from: An earlier search's `model_dir`, whose ensemble this one starts from.
        replicate_ensemble_in_training: Frozen members run in training mode while others read them.
        debug: Refuse NaN and Inf in features, naming the feature. Labels are always checked.
        save_checkpoints_secs: Within an iteration. The end of each is always saved.
        save_checkpoints_steps: At each multiple, the best ensemble so far becomes the model.
        save_summary_steps: By default, a subnetwork's are written after each run of steps.
        log_step_count_steps: How often to log each candidate's loss; by default never.
    """

    head: Head
    subnetwork_generator: Generator
    encoder: Encoder
    ensemblers: Sequence[Ensembler]
    ensemble_strategies: Sequence[Strategy]
    max_iteration_steps: int | None = None
    max_iterations: int | None = None
    time_budget: float | None = None
    evaluator: Evaluator | None = None
    report_materializer: ReportMaterializer | None = None
    early_stopping: EarlyStopping | None = None
    force_grow: bool = False
    metric_fn: MetricFn | None = None
    replay_config: replay.Config | None = None
    warm_start_from: str | None = None
    replicate_ensemble_in_training: bool = False
    debug: bool = False
    seed: int = 0
    save_checkpoints_secs: float = 30.0
    save_checkpoints_steps: int | None = None
    save_summary_steps: int | None = None
    log_step_count_steps: int | None = None
    enable_ensemble_summaries: bool = True
    enable_subnetwork_summaries: bool = True
    export_subnetwork_logits: bool = False
    export_subnetwork_last_layer: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _POSITIVE:
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be positive; got {value}.")
        if not (self.ensemblers and self.ensemble_strategies):
            raise InputError("ensemblers and ensemble_strategies cannot be empty.")
        if self.metric_fn is not None:
            check_metric_fn(self.metric_fn)
        if self.warm_start_from and self.evaluator is None:
            raise InputError(
                "warm_start_from needs an evaluator, with rows that none of its members trained on."
            )

    @classmethod
    def of(cls, head: Any, generator: Generator, options: dict[str, Any]) -> "Settings":
        """Checks an Estimator's keywords, and fills in what its generator prefers."""
        if not isinstance(generator, Generator):
            raise InputError(f"subnetwork_generator must be a Generator; got {generator!r}.")
        if not isinstance(head, Head):
            head = stock_heads.convert(head)
        known = [field.name for field in dataclasses.fields(cls)] + list(_ENSEMBLER_OPTIONS)
        for name in options.keys() - known:
            hint = f" Here {_RETIRED[name]}." if name in _RETIRED else did_you_mean(name, known)
            raise InputError(f'The Estimator has no option "{name}".{hint}')
        given = {name: value for name, value in options.items() if value is not None}
        shortcuts = {name: given.pop(name) for name in _ENSEMBLER_OPTIONS if name in given}
        if shortcuts and "ensemblers" in given:
            raise InputError(f"With ensemblers given, set {sorted(shortcuts)} on them instead.")
        defaults = generator.defaults()
        ensemblers = defaults.ensemblers or [ComplexityRegularizedEnsembler()]
        preferred: dict[str, Any] = {
            "encoder": defaults.encoder or Encoder(),
            "ensemblers": [dataclasses.replace(e, **shortcuts) for e in ensemblers]  # type: ignore[type-var]
            if shortcuts
            else ensemblers,
            "ensemble_strategies": defaults.ensemble_strategies or [GrowStrategy()],
        }
        return cls(head=head, subnetwork_generator=generator, **preferred | given)

"""A `tf.estimator.RunConfig`, read as the Estimator's options."""

import inspect
from typing import Any

import tensorflow as tf

from adanet_tfx.errors import InputError
from adanet_tfx.interop.tf_estimator import api

_OPTIONS = {
    "model_dir": "model_dir",
    "tf_random_seed": "seed",
    "train_distribute": "train_distribute",
    "save_summary_steps": "save_summary_steps",
    "log_step_count_steps": "log_step_count_steps",
    "save_checkpoints_steps": "save_checkpoints_steps",
    "save_checkpoints_secs": "save_checkpoints_secs",
}
_ADVICE = {
    "session_config": "Use tf.config.",
    "keep_checkpoint_max": "Only the latest is kept.",
}


def options(config: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the `given` options, and for those that are not given, what `config` says."""
    api.require("config=")
    if type(config) is not tf.estimator.RunConfig:
        raise InputError(f"config must be a tf.estimator.RunConfig; got {type(config).__name__}.")
    _refuse_cluster(config)
    found = dict(given)
    for field, parameter in inspect.signature(tf.estimator.RunConfig).parameters.items():
        value = getattr(config, field, parameter.default)
        if option := _OPTIONS.get(field):
            if found.get(option) is None:
                found[option] = value
            elif (
                parameter.default is None and value is not None and str(value) != str(found[option])
            ):
                raise InputError(f"{option} is {found[option]}, but RunConfig.{field} is {value}.")
        elif value != parameter.default and (field, value) != ("keep_checkpoint_max", 1):
            advice = _ADVICE.get(field, "Leave it out.")
            raise InputError(f"RunConfig.{field} cannot be honoured. {advice}")
    if not config.save_summary_steps:
        raise InputError(
            "RunConfig.save_summary_steps must be positive. To write no summaries, pass "
            "enable_subnetwork_summaries=False to the Estimator."
        )
    return found


def complete(config: Any, model_dir: str) -> Any:
    """Returns `config`, or the default one, with the Estimator's folder."""
    api.require("Estimator.config")
    config = (config or tf.estimator.RunConfig()).replace(model_dir=model_dir)
    _refuse_cluster(config)
    return config


def _refuse_cluster(config: Any) -> None:
    if config.cluster_spec or config.task_type == "evaluator":
        raise InputError(
            "A RunConfig with a cluster, from TF_CONFIG, cannot be honoured. Call train() on each "
            "worker, with no config and not through train_and_evaluate."
        )

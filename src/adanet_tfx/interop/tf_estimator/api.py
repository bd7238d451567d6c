"""What makes our Estimator a `tf.estimator.Estimator`, where TensorFlow still has one."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import tensorflow as tf

from adanet_tfx.errors import InputError

try:
    _Base: Any = tf.estimator.Estimator
except (AttributeError, ImportError):
    _Base = object

AVAILABLE = _Base is not object


def require(what: str) -> None:
    if not AVAILABLE:
        raise InputError(
            f"{what} needs tensorflow-estimator, which runs on TensorFlow 2.15 and Python 3.10. "
            f"It cannot be imported here, on TensorFlow {tf.__version__}."
        )


def is_estimator(model: object) -> bool:
    return AVAILABLE and isinstance(model, _Base | tf.compat.v1.estimator.Estimator)


def call_declared(function: Callable[..., Any], **offered: Callable[[], Any]) -> Any:
    """Calls `function` with those of the offered arguments that it declares, made on demand."""
    declared = inspect.signature(function).parameters
    return function(**{name: make() for name, make in offered.items() if name in declared})


class StockInterface(_Base):
    """The part of `tf.estimator.Estimator` that has no counterpart in the engine."""

    _warm_start_settings = None  # tf.estimator.add_metrics reads it

    @property
    def params(self) -> dict[str, Any]:
        return {}

    def model_fn(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("This Estimator has no model_fn. To add metrics, give it a metric_fn.")

    def get_variable_names(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            "get_variable_names and get_variable_value are not supported. Read "
            "ensemble().weighted_subnetworks, or a member's subnetwork.variables."
        )

    get_variable_value = get_variable_names

    def experimental_export_all_saved_models(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            "experimental_export_all_saved_models is not supported, as there is no training graph "
            "to export. Use export_saved_model."
        )

    def _refuse_unsupported(self, hooks: Sequence[Any] | None, checkpoint_path: str | None) -> None:
        if hooks:
            names = [type(hook).__name__ for hook in hooks]
            raise InputError(f"Only train() takes hooks, as no session runs here; got {names}.")
        if checkpoint_path not in (None, self.latest_checkpoint()):
            raise InputError(
                f"checkpoint_path {checkpoint_path} is not the latest, which is the only one kept."
            )

    def _in_mode(self, input_fn: Any, mode: str) -> Any:
        """Fills in the `mode` and `config` of an `input_fn` that declares them."""
        declared = inspect.signature(input_fn).parameters.keys() & {"mode", "config"}
        given = {name: mode if name == "mode" else self.config for name in declared}
        return functools.partial(input_fn, **given) if given else input_fn

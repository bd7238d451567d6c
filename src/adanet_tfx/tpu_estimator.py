"""The Estimators with adanet's TPU interface. They train through the same loop as any other."""

import dataclasses
import functools
import inspect
from collections.abc import Mapping
from typing import Any

from adanet_tfx.data.inputs import ArrayInput, InputFn
from adanet_tfx.errors import InputError
from adanet_tfx.estimator import Estimator
from adanet_tfx.interop.auto_ensemble import AutoEnsembleEstimator


class TPUEstimator(Estimator):
    """An `Estimator` that takes its gradient steps on a TPU, or fails if there is none.

    The host encodes features, scores candidates, evaluates, predicts and exports.

    Args:
        use_tpu: False runs the same code on whatever devices there are.
        iterations_per_loop: Steps between two returns to the host, for hooks and summaries.
        train_batch_size: For all cores together. An `input_fn` reads it as `params["batch_size"]`.
        eval_batch_size, predict_batch_size: Likewise; each defaults to the one before.
        params: More entries for an `input_fn`'s `params`.
    """

    def __init__(
        self,
        *args: Any,
        use_tpu: bool = True,
        iterations_per_loop: int = 100,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        sizes = (train_batch_size, eval_batch_size, predict_batch_size)
        if any(size is not None and size < 1 for size in sizes):
            raise InputError(f"Batch sizes must be positive; got {sizes}.")
        self._user_params = dict(params or {})
        self._batch_sizes = {
            "train": train_batch_size,
            "eval": eval_batch_size or train_batch_size,
            "infer": predict_batch_size or eval_batch_size or train_batch_size,
        }
        for name in ("evaluator", "report_materializer"):
            if given := options.get(name):
                sized = self._sized(given.input_fn, "eval")
                options[name] = dataclasses.replace(given, input_fn=sized)
        if not use_tpu:
            options.pop("tpu", None)
        elif options.setdefault("accelerator", "tpu") != "tpu":
            raise InputError(f'accelerator="{options["accelerator"]}" needs use_tpu=False.')
        super().__init__(*args, iterations_per_loop=iterations_per_loop, **options)

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._user_params)

    def _in_mode(self, input_fn: Any, mode: str) -> Any:
        return super()._in_mode(self._sized(input_fn, mode), mode)

    def _sized(self, input_fn: InputFn, mode: str) -> InputFn:
        size = self._batch_sizes[mode]
        if isinstance(input_fn, ArrayInput):
            if not size or mode != "train":
                return input_fn
            resized = dataclasses.replace(input_fn, batch_size=size)
            vars(resized)["__wrapped__"] = input_fn  # as below: these are the same rows
            return resized
        if "params" not in inspect.signature(input_fn).parameters:
            if size and mode == "train":
                raise InputError(
                    'With train_batch_size, input_fn must take params, and batch by '
                    'params["batch_size"].'
                )  # fmt: skip
            return input_fn
        params = self.params | ({"batch_size": size} if size else {})

        @functools.wraps(input_fn)
        def sized(**given: Any) -> Any:
            return input_fn(**given | {"params": params})

        return sized


class AutoEnsembleTPUEstimator(TPUEstimator, AutoEnsembleEstimator):
    """An `AutoEnsembleEstimator` with the options of `TPUEstimator`.

    Keras candidates train on the TPU. `tf.estimator` candidates train themselves, on the host.
    """

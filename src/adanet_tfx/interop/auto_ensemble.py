"""AdaNet over a pool of models that other libraries define."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from adanet_tfx.errors import InputError
from adanet_tfx.estimator import Estimator
from adanet_tfx.interop.candidates import AutoEnsembleSubestimator, Reader
from adanet_tfx.interop.keras_member import KerasSubnetwork
from adanet_tfx.interop.tf_estimator import api
from adanet_tfx.interop.tf_estimator.member import EstimatorSubnetwork
from adanet_tfx.subnetwork import BuildContext, Builder, Generator, SearchContext, Subnetwork

Pool = Mapping[str, Any] | Sequence[Any] | Callable[..., Any]


class CandidatePool(Generator):
    """Proposes a copy of each model in every iteration.

    Args:
        candidate_pool: Keras models, Estimators and `AutoEnsembleSubestimator`s, by name or in a
            list. The pool, or any entry, can be a function that makes it; it is given `config` and
            `iteration_number` if it declares them.
        logits_fn: Takes the logits from an `EstimatorSpec`, which for a Keras model holds its
            output as `predictions`. By default: the entry "logits" or "predictions", or the whole.
        last_layer_fn: Likewise for what matrix mixture weights multiply; by default the logits.
        config: Returns the `RunConfig` for those functions.
    """

    def __init__(
        self,
        candidate_pool: Pool,
        *,
        logits_fn: Callable[..., Any] | None = None,
        last_layer_fn: Callable[..., Any] | None = None,
        config: Callable[[], Any] = lambda: None,
    ) -> None:
        self._pool, self._config = candidate_pool, config
        self._reader = Reader(logits_fn, last_layer_fn)

    def generate_candidates(self, context: SearchContext) -> Sequence[Builder]:
        def made(entry: Any) -> Any:
            if isinstance(entry, tf.keras.Model) or not callable(entry):
                return entry
            number = context.iteration_number
            return api.call_declared(entry, config=self._config, iteration_number=lambda: number)

        pool = made(self._pool)
        if not isinstance(pool, Mapping | list | tuple):
            raise InputError(f"candidate_pool must be a dict or a list; got {type(pool).__name__}.")
        first_step = context.iterations[-1].global_step if context.iterations else 0
        builders = []
        for key, entry in sorted(pool.items()) if isinstance(pool, Mapping) else enumerate(pool):
            candidate = made(entry)
            if not isinstance(candidate, AutoEnsembleSubestimator):
                candidate = AutoEnsembleSubestimator(candidate)
            name = key if isinstance(key, str) else f"{candidate.kind}{key}"
            builders.append(_Builder(name, candidate, self._reader, first_step))
        return builders


class _Builder(Builder):
    def __init__(
        self, name: str, candidate: AutoEnsembleSubestimator, reader: Reader, first_step: int
    ) -> None:
        self.name, self._candidate = name, candidate
        model = candidate.estimator
        self._build: Callable[[BuildContext], Subnetwork]
        if isinstance(model, tf.keras.Model):
            self._build = functools.partial(KerasSubnetwork, candidate, reader)
        elif api.is_estimator(model) and not isinstance(model, Estimator):
            self._build = functools.partial(
                EstimatorSubnetwork, candidate, reader, first_step=first_step
            )
        else:
            raise InputError(
                f'The candidate "{name}" must be a Keras model or a tf.estimator.Estimator with a '
                f"model_fn; got {type(model).__name__}."
            )

    @property
    def hparams(self) -> dict[str, Any]:
        candidate = self._candidate
        return {
            "model": candidate.kind,
            "own_input": candidate.train_input_fn is not None,
            "prediction_only": candidate.prediction_only,
        }

    def build_subnetwork(self, context: BuildContext) -> Subnetwork:
        return self._build(context)


class AutoEnsembleEstimator(Estimator):
    """An `Estimator` whose search space is a `CandidatePool`. It takes the options of both."""

    def __init__(
        self,
        head: Any,
        candidate_pool: Pool,
        max_iteration_steps: int | None = None,
        *,
        logits_fn: Callable[..., Any] | None = None,
        last_layer_fn: Callable[..., Any] | None = None,
        **options: Any,
    ) -> None:
        pool = CandidatePool(
            candidate_pool,
            logits_fn=logits_fn,
            last_layer_fn=last_layer_fn,
            config=lambda: self.config if api.AVAILABLE else None,
        )
        super().__init__(head, pool, max_iteration_steps, **options)

"""A `tf.estimator.Estimator` as a subnetwork: it trains itself, and its export is the member."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from etils import epath

from adanet_tfx import files
from adanet_tfx.data.inputs import ArrayInput
from adanet_tfx.errors import InputError
from adanet_tfx.export.signatures import raw_specs
from adanet_tfx.interop.candidates import AutoEnsembleSubestimator, Reader
from adanet_tfx.interop.keras_copies import LAYER_CLASSES
from adanet_tfx.interop.tf_estimator import api
from adanet_tfx.interop.tf_estimator.graphs import SIGNATURE, LoadedGraph
from adanet_tfx.subnetwork import BuildContext, Fit, FitJob, FittedSubnetwork, Inputs, Outputs

_EXPORT = "export"


class EstimatorSubnetwork(FittedSubnetwork):
    """Trains a copy in the builder's folder, by its own `model_fn`, loss, optimizer and hooks.

    Args:
        first_step: The global step when the iteration began: its place in the shared input.
    """

    reads_raw = True

    def __init__(
        self,
        candidate: AutoEnsembleSubestimator,
        reader: Reader,
        context: BuildContext,
        first_step: int,
    ) -> None:
        super().__init__()
        config = candidate.estimator.config
        if config.num_worker_replicas > 1 or config.num_ps_replicas:
            raise InputError(
                "A tf.estimator candidate would train by itself across the cluster in TF_CONFIG. "
                "Use Keras candidates, or one worker."
            )
        self._candidate, self._reader, self._context = candidate, reader, context
        self._first_step = first_step
        self._seed = int(context.rng.integers(2**31))
        self._graph: LoadedGraph | None = None
        self._exported: str | None = None

    def __call__(self, inputs: Inputs) -> Outputs:
        features = self._context.encoder.features or ()
        columns = [tf.cast(inputs.features[f.name], f.raw_dtype) for f in features]
        if self._graph is None:  # it diverged
            return Outputs(tf.fill([len(columns[0]), self._context.logits_dimension], np.nan))
        return Outputs(**self._graph({str(i): column for i, column in enumerate(columns)}))

    def fit(self, job: FitJob) -> Fit:
        copy, checkpoint, steps = self._copy(), None, 0
        self._graph = self._exported = None
        if self._candidate.prediction_only:
            checkpoint = self._candidate.estimator.latest_checkpoint()
            if checkpoint is None:  # one idle step saves its first weights
                copy.train(lambda: self._batches(job, copy), max_steps=1)
        else:
            watch = _Watch(job.should_stop)
            try:
                copy.train(lambda: self._batches(job, copy), [watch], max_steps=job.steps)
            except tf.estimator.NanLossDuringTrainingError:
                return Fit(watch.steps)
            steps = int(copy.get_variable_value("global_step"))
        base = f"{self._context.folder}/{_EXPORT}"
        self._load(
            copy.export_saved_model(base, self._receive, checkpoint_path=checkpoint).decode()
        )
        return Fit(steps)

    def save(self, folder: str) -> None:
        target = epath.Path(folder) / _EXPORT
        if self._exported != str(target):
            target.rmtree(missing_ok=True)
            if self._exported is not None:
                files.copy_tree(self._exported, target)
                # Its vocabulary files must outlive the working folder.
                self._load(str(target))

    def restore(self, folder: str) -> None:
        if (source := epath.Path(folder) / _EXPORT).exists():
            self._load(str(source))

    def _load(self, path: str) -> None:
        self._graph, self._exported = LoadedGraph(path), path

    def _copy(self) -> Any:
        original = self._candidate.estimator
        seed = original.config.tf_random_seed
        config = original.config.replace(
            model_dir=self._context.folder,
            tf_random_seed=self._seed if seed is None else seed + self._context.iteration_number,
            checkpoint_save_graph_def=False,
            save_summary_steps=0,
            log_step_count_steps=None,
        )
        return tf.estimator.Estimator(
            self._model_fn, config=config, warm_start_from=original._warm_start_settings
        )

    def _model_fn(self, features: Any, labels: Any, mode: str, config: Any) -> Any:
        predict = tf.estimator.ModeKeys.PREDICT
        own_mode = predict if self._candidate.prediction_only else mode
        with LAYER_CLASSES:
            spec = self._candidate.estimator.model_fn(
                features, None if own_mode == predict else labels, own_mode, config
            )
        if own_mode != predict:
            return spec._replace(training_hooks=(*spec.training_hooks, *self._summary_hooks(spec)))
        if mode != predict:
            idle = tf.compat.v1.train.get_global_step().assign_add(1)
            return tf.estimator.EstimatorSpec(
                mode, loss=tf.constant(0.0), train_op=idle, scaffold=spec.scaffold
            )
        logits, last_layer, _ = self._reader(spec, self._context.head)
        outputs = {"logits": logits, "last_layer": logits if last_layer is None else last_layer}
        return spec._replace(export_outputs={SIGNATURE: tf.estimator.export.PredictOutput(outputs)})

    def _summary_hooks(self, spec: Any) -> list[Any]:
        """Sends its summaries to its own run. They would go with the working folder otherwise."""
        every = self._candidate.estimator.config.save_summary_steps
        if not (every and self._context.summary_folder):
            return []
        folder = self._context.summary_folder
        return [tf.estimator.SummarySaverHook(every, output_dir=folder, scaffold=spec.scaffold)]

    def _batches(self, job: FitJob, copy: Any) -> Any:
        done = int(copy.get_variable_value("global_step")) if copy.latest_checkpoint() else 0
        input_fn = self._candidate.train_input_fn or job.input_fn
        if isinstance(input_fn, ArrayInput):
            return dataclasses.replace(input_fn, seed=input_fn.seed + self._seed + done)()
        dataset = api.call_declared(
            input_fn,
            mode=lambda: tf.estimator.ModeKeys.TRAIN,
            params=lambda: self._candidate.estimator.params,
            config=lambda: copy.config,
        )
        if not isinstance(dataset, tf.data.Dataset):  # TF1 allowed a pair of tensors
            return dataset
        if self._candidate.train_input_fn or job.steps is None:
            return dataset.skip(done)
        return dataset.repeat().skip(self._first_step + done)

    def _receive(self) -> Any:
        specs = raw_specs(self._context.encoder.features or ())
        features = {name: tf.compat.v1.placeholder(s.dtype, s.shape) for name, s in specs.items()}
        numbered = {str(i): tensor for i, tensor in enumerate(features.values())}
        return tf.estimator.export.ServingInputReceiver(features, numbered)


class _Watch(tf.compat.v1.train.SessionRunHook):
    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self.steps = 0

    def before_run(self, run_context: Any) -> None:
        self.steps += 1
        if self._should_stop():
            run_context.request_stop()

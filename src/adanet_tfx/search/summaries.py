"""TensorBoard: a run for each subnetwork and ensemble, with shared tags so that they overlay."""

import logging
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import numpy as np
import tensorflow as tf
from etils import epath

from adanet_tfx.reports import PREVIOUS_ENSEMBLE, EnsembleReport, IterationReport
from adanet_tfx.search.settings import Settings
from adanet_tfx.training.hooks import Hook, Progress

_log = logging.getLogger(__name__)

_ENSEMBLE = "adanet/adanet_weighted_ensemble"


def architecture(member_names: Any) -> str:
    """Returns the builders' names, oldest first, as a row of a Markdown table."""
    return "| " + " | ".join(name.split("_", 1)[1] for name in member_names) + " |"


class Summaries(Hook):
    chief_only = True

    def __init__(self, folder: epath.Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self._writers: dict[str, Any] = {}
        self.every_steps = settings.save_summary_steps

    def after_steps(self, progress: Progress) -> None:
        if self._settings.enable_subnetwork_summaries and _is_due(self, progress):
            with self._run("subnetwork", progress.name).as_default(progress.global_step):
                scalars = {
                    "loss": progress.loss,
                    "iteration_step/adanet/iteration_step": progress.step,
                }
                _write(scalars)
                progress.subnetwork.summarize()

    def after_iteration(self, report: IterationReport) -> None:
        step = report.global_step
        with self._run().as_default(step):
            _write({"iteration/adanet/iteration": report.number})
            _write_ensemble(report.best)
        for subnetwork in report.subnetworks if self._settings.enable_subnetwork_summaries else ():
            if subnetwork.name != PREVIOUS_ENSEMBLE:
                with self._run("subnetwork", subnetwork.member_name, "eval").as_default(step):
                    _write(subnetwork.metrics)
        for ensemble in report.ensembles if self._settings.enable_ensemble_summaries else ():
            if ensemble.metrics:
                with self._run("ensemble", ensemble.name).as_default(step):
                    _write_ensemble(ensemble)
        self.end()

    def evaluation_folder(self, name: str | None) -> str:
        return self._path(_evaluation_run(name))

    def evaluation(self, name: str | None, metrics: Mapping[str, float], step: int) -> None:
        with self._run(_evaluation_run(name)).as_default(step):
            _write(metrics)
        self.end()

    def graph(self, graph: tf.Graph) -> None:
        with self._run().as_default():
            tf.summary.graph(graph)
        self.end()

    def end(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()

    def _path(self, *names: str) -> str:
        return str(self._folder.joinpath(*(quote(name, safe="") for name in names)))

    def _run(self, *names: str) -> Any:
        path = self._path(*names)
        if path not in self._writers:
            self._writers[path] = tf.summary.create_file_writer(path, max_queue=1000)
        return self._writers[path]


class StepLog(Hook):
    """Logs each candidate's loss every `log_step_count_steps`."""

    def __init__(self, settings: Settings) -> None:
        self.every_steps = settings.log_step_count_steps

    def after_steps(self, progress: Progress) -> None:
        if self.every_steps and _is_due(self, progress):
            _log.info("%s: step %d, loss %.5g", progress.name, progress.step, progress.loss)


def _is_due(hook: Hook, progress: Progress) -> bool:
    return progress.step % (hook.every_steps or 1) == 0


def _evaluation_run(name: str | None) -> str:
    return f"eval_{name}" if name else "eval"


def _write_ensemble(ensemble: EnsembleReport) -> None:
    metrics, weights = ensemble.metrics, np.array(list(ensemble.weights.values()))
    _write(metrics | {f"adanet_loss/{_ENSEMBLE}": metrics["adanet_loss"]})
    _write({f"complexity_regularization/{_ENSEMBLE}": metrics["adanet_loss"] - metrics["loss"]})
    norms = np.abs(weights)
    for kind, values in ("norms", norms), ("fractions", norms / (norms.sum() or 1)):
        tag = f"mixture_weight_{kind}/{_ENSEMBLE}/subnetwork_"
        _write({f"{tag}{j}": value for j, value in enumerate(values)})
    tf.summary.histogram(f"mixture_weights/{_ENSEMBLE}", weights)
    tf.summary.text("architecture/adanet", architecture(ensemble.weights))


def _write(scalars: Mapping[str, float]) -> None:
    for tag, value in scalars.items():
        tf.summary.scalar(tag, value)

"""TensorBoard: a run for each subnetwork and ensemble, with shared tags so that they overlay."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import tensorflow as tf
from etils import epath

from adanet_tfx.reports import PREVIOUS_ENSEMBLE, IterationReport
from adanet_tfx.search.settings import Settings
from adanet_tfx.training.hooks import Hook, Progress

_ENSEMBLE = "adanet/adanet_weighted_ensemble"


def architecture(member_names: Any) -> str:
    """Returns the builders' names, oldest first, as a row of a Markdown table."""
    return "| " + " | ".join(name.split("_", 1)[1] for name in member_names) + " |"


class Summaries(Hook):
    chief_only = True

    def __init__(self, folder: epath.Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self._writers: dict[str, Any] = {}

    def after_steps(self, progress: Progress) -> None:
        if self._settings.enable_subnetwork_summaries:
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
            _write(report.best.metrics | {"iteration/adanet/iteration": report.number})
            tf.summary.text("architecture/adanet", architecture(report.best.weights))
        for subnetwork in report.subnetworks if self._settings.enable_subnetwork_summaries else ():
            if subnetwork.name != PREVIOUS_ENSEMBLE:
                with self._run("subnetwork", subnetwork.member_name, "eval").as_default(step):
                    _write(subnetwork.metrics)
        for ensemble in report.ensembles if self._settings.enable_ensemble_summaries else ():
            if not ensemble.metrics:
                continue
            weights = list(ensemble.weights.values())
            penalty = ensemble.metrics["adanet_loss"] - ensemble.metrics["loss"]
            with self._run("ensemble", ensemble.name).as_default(step):
                _write(ensemble.metrics | {f"complexity_regularization/{_ENSEMBLE}": penalty})
                _write(
                    {
                        f"mixture_weights/{_ENSEMBLE}/subnetwork_{j}": w
                        for j, w in enumerate(weights)
                    }
                )
                tf.summary.text("architecture/adanet", architecture(ensemble.weights))
        self.end()

    def evaluation(self, name: str | None, metrics: Mapping[str, float], step: int) -> None:
        with self._run(f"eval_{name}" if name else "eval").as_default(step):
            _write(metrics)
        self.end()

    def graph(self, graph: tf.Graph) -> None:
        with self._run().as_default():
            tf.summary.graph(graph)
        self.end()

    def end(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()

    def _run(self, *names: str) -> Any:
        path = str(self._folder.joinpath(*(quote(name, safe="") for name in names)))
        if path not in self._writers:
            self._writers[path] = tf.summary.create_file_writer(path, max_queue=1000)
        return self._writers[path]


def _write(scalars: Mapping[str, float]) -> None:
    for tag, value in scalars.items():
        tf.summary.scalar(tag, value)

"""The training function, for `AdaNetTrainer` and for the stock `Trainer` alike."""

import hashlib
import logging
import os
import re
from typing import Any

import numpy as np
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.dsl.io import fileio

import adanet_tfx as adanet
from adanet_tfx import files, reports
from adanet_tfx.components import examples, user_module
from adanet_tfx.components.adanet_trainer import retraining
from adanet_tfx.components.adanet_trainer.options import (
    ACCELERATOR_VARIABLE,
    SearchOptions,
    TrainerOptions,
)
from adanet_tfx.components.adanet_trainer.problem import Problem
from adanet_tfx.components.adanet_trainer.train_split import SELECTION_SHARE, Sample, TrainSplit
from adanet_tfx.distributed.devices import Devices
from adanet_tfx.distributed.options import Distribution, ReplicationStrategy, RoundRobinStrategy
from adanet_tfx.errors import InputError
from adanet_tfx.training.preemption import deferred_signals

log = logging.getLogger(__name__)

_DOING = {
    "search": "Searching",
    "replay": "Replaying the served architecture",
    "grow": "Growing the served ensemble",
}


def run_fn(fn_args: FnArgs) -> None:
    """Searches on `fn_args.train_files` and exports the winner. `eval_files` are never opened."""
    options = TrainerOptions.model_validate(fn_args.custom_config or {})
    search = options.search
    # Before any data is read: workers can join only then, and an absent accelerator fails at once.
    devices = Devices(Distribution(**_hardware(search)))
    train_files = examples.matching_files(fn_args.train_files)
    problem = Problem.of(fn_args, options, train_files)
    search.require_stable_features(has_transform=problem.transform is not None)
    split = TrainSplit(train_files, problem, max_values=search.max_values)
    sample = split.sample(search.seed)

    hashes, settings = sample.hashes(), _settings(problem, options)
    base = retraining.Base.read(options.base_run)
    lineage = retraining.choose(base, search, settings=settings, rows=split.rows, hashes=hashes)
    base = None if lineage.mode == "search" else base
    because = f", since {lineage.reason}" if lineage.reason else ""
    log.info("%s on %s train rows%s", _DOING[lineage.mode], f"{split.rows:,}", because)
    log.info("  using %s", devices.description)

    identity = [settings.encode(), hashes.tobytes(), base.report.model_id.encode() if base else b""]
    model_dir = devices.workers.once(lambda: _model_dir(fn_args, _digest(*identity)))
    generator = _generator(problem, search)
    training, selection = _divide(sample, generator, base if lineage.mode == "grow" else None)
    overflow, streamed = split.overflow(sample, search.seed)
    if overflow:
        log.warning(
            "Only %s rows fit in search.max_values. Networks stream the rest; trees do without.",
            f"{len(sample):,}",
        )
    estimator = adanet.Estimator(
        head=problem.head(),
        subnetwork_generator=generator,
        encoder=adanet.TableEncoder(problem.features),
        evaluator=None if selection is None else adanet.Evaluator(selection.input_fn(search.seed)),
        early_stopping=None if generator.cross_validated else adanet.EarlyStopping(),
        time_budget=options.time_budget,
        max_iterations=search.max_iterations,
        max_iteration_steps=search.max_iteration_steps,
        replay_config=_replay(base, generator) if base and lineage.mode == "replay" else None,
        warm_start_from=base.folder if base and lineage.mode == "grow" else None,
        export_subnetwork_logits=True,
        model_dir=model_dir,
        **_hardware(search),
    )
    with deferred_signals(estimator.request_stop):
        estimator.train(training.input_fn(search.seed, overflow), hooks=[_Progress()])
    if not estimator.finished:
        raise RuntimeError("The search was stopped. Run it again to resume it.")

    def publish(run_dir: str = fn_args.model_run_dir) -> None:
        estimator.save_model(fn_args.serving_model_dir, serving_input=problem.serving_input())
        if model_dir != run_dir:
            files.copy_tree(model_dir, run_dir)
        files.write_record(os.path.join(run_dir, reports.FILE_NAME), estimator.report())
        retraining.write(run_dir, lineage, base, np.append(hashes, streamed))

    devices.workers.once(publish)


def _generator(problem: Problem, search: SearchOptions) -> adanet.subnetwork.Generator:
    defined = user_module.load(search.module) if search.module else {}
    if "make_generator" in defined:
        generator: adanet.subnetwork.Generator = defined["make_generator"](problem)
        return generator
    if defined and "run_fn" not in defined:
        raise InputError(f"{search.module} must define make_generator(problem) or run_fn(fn_args).")
    return adanet.search_spaces.Tabular(
        seed=search.seed, trees=search.trees, networks=search.networks
    )


def _replay(base: retraining.Base, generator: adanet.subnetwork.Generator) -> adanet.replay.Config:
    config = adanet.replay.Config.of(base.report)
    return config.side_by_side() if isinstance(generator, adanet.search_spaces.Tabular) else config


def _divide(
    sample: Sample, generator: adanet.subnetwork.Generator, grown: retraining.Base | None
) -> tuple[Sample, Sample | None]:
    """Returns the rows to train on, and those held out of them to select on."""
    if grown:  # a kept member would look too good on rows that it has trained on
        held_out = grown.unseen(sample.hashes()) & sample.one_in(2)
    elif generator.cross_validated:
        return sample, None
    else:
        held_out = sample.one_in(SELECTION_SHARE)
    return sample[~held_out], sample[held_out]


def _hardware(search: SearchOptions) -> dict[str, Any]:
    """Returns the Estimator's options for devices and workers."""
    accelerator = search.accelerator or os.environ.get(ACCELERATOR_VARIABLE) or None
    placements = {"replication": ReplicationStrategy, "round_robin": RoundRobinStrategy}
    return {
        "accelerator": accelerator,
        "tpu": os.environ.get("TPU_NAME") if accelerator == "tpu" else None,
        "experimental_placement_strategy": placements[search.placement](),
        "precision": search.precision,
    }


def _settings(problem: Problem, options: TrainerOptions) -> str:
    """Digests all that defines a search, apart from its rows."""
    search = options.search.model_dump_json(
        exclude={"module", "retrain", "search_every", "accelerator", "placement"},
        exclude_defaults=True,
    )
    code = user_module.source(options.search.module) if options.search.module else b""
    task = (problem.label.name, problem.task, problem.classes, problem.weight, problem.features)
    return _digest(repr((task, options.time_budget, search)).encode(), code)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _model_dir(fn_args: FnArgs, identity: str) -> str:
    """Returns where this search keeps its state, and clears away that of abandoned searches."""
    if not fn_args.working_dir:
        return str(fn_args.model_run_dir)
    fileio.makedirs(fn_args.working_dir)
    name = f"search-{identity}"
    for other in fileio.listdir(fn_args.working_dir):
        if re.fullmatch("search-[0-9a-f]{16}/?", other) and not other.startswith(name):
            fileio.rmtree(os.path.join(fn_args.working_dir, other))
    if fileio.exists(folder := os.path.join(fn_args.working_dir, name)):
        log.info("  resuming from the last checkpoint")
    return folder


class _Progress(adanet.Hook):
    def after_iteration(self, report: reports.IterationReport) -> None:
        log.info(
            "  iteration %d: %d tried in %.1f s; ensemble of %d, selection loss %.5g",
            report.number,
            sum(one.name != reports.PREVIOUS_ENSEMBLE for one in report.subnetworks),
            report.seconds,
            len(report.best.weights),
            report.best.metrics["loss"],
        )

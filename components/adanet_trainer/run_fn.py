"""The training function, for `AdaNetTrainer` and for the stock `Trainer` alike."""

import hashlib
import logging
import os
import re
from typing import Any

from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.dsl.io import fileio

import adanet_tfx as adanet
from adanet_tfx import files, reports
from adanet_tfx.components import examples, user_module
from adanet_tfx.components.adanet_trainer import retraining
from adanet_tfx.components.adanet_trainer.options import SearchOptions, TrainerOptions
from adanet_tfx.components.adanet_trainer.problem import Problem
from adanet_tfx.components.adanet_trainer.stopping import deferred_signals
from adanet_tfx.components.adanet_trainer.train_split import SELECTION_SHARE, Sample, TrainSplit
from adanet_tfx.errors import InputError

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

    identity = [settings.encode(), hashes.tobytes(), base.report.model_id.encode() if base else b""]
    model_dir = _model_dir(fn_args, _digest(*identity))
    generator = _generator(problem, search)
    input_fn, selection = _divide(
        split, sample, generator, search, base if lineage.mode == "grow" else None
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
        replay_config=adanet.replay.Config.of(base.report)
        if base and lineage.mode == "replay"
        else None,
        warm_start_from=base.folder if base and lineage.mode == "grow" else None,
        export_subnetwork_logits=True,
        model_dir=model_dir,
    )
    with deferred_signals(estimator.request_stop):
        estimator.train(input_fn, hooks=[_Progress()])
    if not estimator.finished:
        raise RuntimeError("The search was stopped. Run it again to resume it.")

    estimator.save_model(fn_args.serving_model_dir, serving_input=problem.serving_input())
    if model_dir != fn_args.model_run_dir:
        files.copy_tree(model_dir, fn_args.model_run_dir)
    files.write_record(os.path.join(fn_args.model_run_dir, reports.FILE_NAME), estimator.report())
    retraining.write(fn_args.model_run_dir, lineage, base, hashes)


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


def _divide(
    split: TrainSplit,
    sample: Sample,
    generator: adanet.subnetwork.Generator,
    search: SearchOptions,
    grown: retraining.Base | None,
) -> tuple[Any, Sample | None]:
    """Returns the training input, and the rows held out of it to select on."""
    if grown:  # a kept member would look too good on rows that it has trained on
        held_out = grown.unseen(sample.hashes()) & sample.one_in(2)
    elif generator.cross_validated:
        held_out = None
    else:
        held_out = sample.one_in(SELECTION_SHARE)
        if len(sample) < split.rows:
            return split.stream(sample, search.seed), sample[held_out]
    if len(sample) < split.rows:
        log.warning("Only a sample of %s rows fits in search.max_values", f"{len(sample):,}")
    if held_out is None:
        return sample.input_fn(search.seed), None
    return sample[~held_out].input_fn(search.seed), sample[held_out]


def _settings(problem: Problem, options: TrainerOptions) -> str:
    """Digests all that defines a search, apart from its rows."""
    search = options.search.model_dump_json(
        exclude={"module", "retrain", "search_every"}, exclude_defaults=True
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

"""One Beam pass over the eval split, which measures every predictor on every slice."""

import functools
import itertools
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import apache_beam as beam
import numpy as np
import tensorflow as tf
from apache_beam.utils import shared

from adanet_tfx import files, metrics
from adanet_tfx.components import examples
from adanet_tfx.components.evaluator import scoring, tally
from adanet_tfx.components.evaluator.scoring import Truth
from adanet_tfx.components.evaluator.slicing import Slicer
from adanet_tfx.components.evaluator.tally import Key, Sums, Tally
from adanet_tfx.components.evaluator.uncertainty import BUCKETS, assign_buckets
from adanet_tfx.features import Feature, dense_arrays
from adanet_tfx.metrics import Array
from adanet_tfx.model_card import HeadCard, ModelCard
from adanet_tfx.saved_model import Arrays, ExportedModel

PART_BYTES = 32 * 2**20
_MAX_PARTS = 8

# AUC's bins span logits of ±74, and are narrowest where most logits lie.
_FINE = np.sinh(np.linspace(-5, 5, 2**15 + 1))
_COARSE = _FINE[::32]  # for slices and buckets, which are many


class Models(dict[str, ExportedModel]):
    """Loaded models by role. Beam shares objects through weak references, which a dict lacks."""


@dataclass(frozen=True, kw_only=True)
class ModelSource:
    """Paths by role. It pickles, and loads each model once in each process."""

    paths: dict[str, str]
    _handle: shared.Shared = field(default_factory=shared.Shared)

    def load(self) -> Models:
        models: Models = self._handle.acquire(
            lambda: Models({role: ExportedModel(path) for role, path in self.paths.items()})
        )
        return models


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that a worker needs. `columns` are the models' features, labels, weights and slices."""

    models: ModelSource
    columns: tuple[Feature, ...]
    slicers: tuple[Slicer, ...]
    recent_files: tuple[str, ...]
    older_files: tuple[str, ...]


def measure(plan: Plan, pipeline: beam.Pipeline, *, scratch: str) -> Tally:
    """Runs `plan`. The result travels through the file `scratch`, which workers must reach."""
    with pipeline:
        _ = (
            pipeline
            | "ListParts" >> beam.Create(list(_parts(plan.recent_files + plan.older_files)))
            | "Measure" >> beam.FlatMap(_measure_part, plan=plan)
            | "Merge" >> beam.CombineGlobally(_Merge())
            | "Write" >> beam.Map(_write, path=scratch)
        )
    shared.Shared().acquire(Models)  # Frees the models: Beam keeps its newest shared object alive.
    result: Tally = pickle.loads(files.read_bytes(scratch))
    tf.io.gfile.remove(scratch)
    return result


def _parts(paths: Iterable[str]) -> Iterator[tuple[int, str, int, int]]:
    """Gzip cannot be cut, so each part of a big file reads it all and measures every nth batch."""
    for number, path in enumerate(paths):
        stride = min(1 + tf.io.gfile.stat(path).length // PART_BYTES, _MAX_PARTS)
        yield from ((number, path, first, stride) for first in range(stride))


def _measure_part(part: tuple[int, str, int, int], plan: Plan) -> Iterator[Tally]:
    (number, path, first, stride), models = part, plan.models.load()
    batches = enumerate(examples.read_serialized([path]))
    for position, records in itertools.islice(batches, first, None, stride):
        columns = dense_arrays(examples.decode(records, plan.columns), plan.columns)
        buckets = assign_buckets(len(records), seed=(number, position))
        recent = number < len(plan.recent_files)
        yield measure_batch(models, columns, buckets, plan.slicers, recent=recent)


class _Merge(beam.CombineFn):
    def create_accumulator(self) -> Tally:
        return Tally()

    def add_input(self, accumulator: Tally, element: Tally) -> Tally:
        return accumulator.merge(element)

    def merge_accumulators(self, accumulators: Iterable[Tally]) -> Tally:
        return functools.reduce(Tally.merge, accumulators, Tally())

    def extract_output(self, accumulator: Tally) -> Tally:
        return accumulator


def _write(result: Tally, path: str) -> None:
    files.write_bytes(path, pickle.dumps(result))


def measure_batch(
    models: Models, columns: Arrays, buckets: Array, slicers: Iterable[Slicer], *, recent: bool
) -> Tally:
    card, rows = models[tally.MODEL].card, len(buckets)
    truths = {head.name: scoring.truth(head, columns) for head in card.heads}
    result = Tally(counts=Counter(rows=rows))
    everyone: tuple[tuple[str, ...], Array] = (("",), np.zeros(rows, np.intp))
    views = {(tally.RECENT if recent else tally.OLDER, ""): everyone}
    if recent:
        result.counts["recent rows"] = rows
        result.counts["unknown"] = int(np.any([t.unknown for t in truths.values()], axis=0).sum())
        result.counts["unusable"] = int(np.any([~t.usable for t in truths.values()], axis=0).sum())
        views[tally.BY_BUCKET, ""] = tuple(map(str, range(BUCKETS))), buckets
        views |= {(tally.BY_SLICE, s.column): s.assign(columns[s.column]) for s in slicers}

    for predictor, its_card, logits in _predictors(models, columns, recent=recent):
        if predictor in models:
            result.counts[predictor] = int((~np.isfinite(logits)).any(axis=1).sum())
        detailed = predictor in (tally.MODEL, tally.BASELINE)
        for head, part in scoring.by_head(its_card, logits):
            if (truth := truths.get(head.name)) is None:
                continue
            if its_card is not card:  # The same rows and weights, but its own order of classes.
                own = scoring.truth(replace(head, weight_column=None), columns)
                truth = replace(truth, targets=own.targets)
            for (view, column), groups in list(views.items())[: None if detailed else 1]:
                sums = _sums(head, part, truth, buckets, *groups, whole=groups is everyone)
                result.sums[Key(predictor, head.name, view, column)] = sums
    return result


def _predictors(
    models: Models, columns: Arrays, *, recent: bool
) -> Iterator[tuple[str, ModelCard, Array]]:
    """Everything to measure: its name, the card that describes its heads, and its logits."""
    for role, model in models.items():
        if role == tally.ANCHOR and not recent:
            continue
        card, found = model.card, scoring.outputs(model, columns)
        yield role, card, found["logits"]
        if role == tally.MODEL and recent:
            yield tally.CONSTANT, card, scoring.constant_logits(card, len(found["logits"]))
            for index, logits in enumerate(scoring.without_each_member(card, found)):
                name = card.members[index].name
                yield tally.without(name), card, logits
                yield tally.alone(name), card, found["member_logits"][:, index]


@np.errstate(invalid="ignore")
def _sums(
    head: HeadCard,
    logits: Array,
    truth: Truth,
    buckets: Array,
    names: tuple[str, ...],
    groups: Array,
    *,
    whole: bool,
) -> Sums:
    logits, targets, weights, buckets, groups = (
        values[truth.usable] for values in (logits, truth.targets, truth.weights, buckets, groups)
    )
    thresholds = _FINE if whole else _COARSE
    totals = metrics.totals(
        head.task,
        logits,
        targets,
        weights,
        thresholds=thresholds,
        groups=groups,
        n_groups=len(names),
    )
    losses = weights * metrics.row_losses(head.task, logits, targets)
    for name, values in {"rows": None, "weight": weights, "loss": losses}.items():
        cells = np.bincount(groups * BUCKETS + buckets, values, len(names) * BUCKETS)
        totals[f"bucket_{name}"] = cells.reshape(-1, BUCKETS)
    if whole and head.task in ("binary", "multiclass"):
        size = max(head.logits_dimension, 2)
        chosen = logits[:, 0] > 0 if head.task == "binary" else logits.argmax(axis=1)
        cells = np.bincount(targets[:, 0].astype(np.intp) * size + chosen, weights, size * size)
        totals["confusion"] = cells.reshape(1, size, size)
    return Sums(head, names, totals)

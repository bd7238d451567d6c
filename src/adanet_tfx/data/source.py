"""Turns an input's batches into `Rows`."""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data import inputs, rows
from adanet_tfx.data.encoder import Encoder
from adanet_tfx.data.rows import Rows
from adanet_tfx.distributed.workers import Workers
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.heads import Head


@dataclass(frozen=True)
class Preparer:
    """Applies a fitted encoder and a head to batches. `debug` refuses NaN and Inf in features."""

    encoder: Encoder
    head: Head
    debug: bool = False

    def raw(self, features: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        """Returns the model's inputs among `features`, in the types that it was trained with."""
        tensors = {}
        for feature in self.encoder.features or ():
            if feature.name not in features:
                hint = did_you_mean(feature.name, features)
                raise InputError(f'The input has no feature "{feature.name}".{hint}')
            tensor = tf.convert_to_tensor(features[feature.name])
            if self.debug and tensor.dtype.is_floating and not np.isfinite(tensor).all():
                raise InputError(f'Feature "{feature.name}" holds NaN or Inf.')
            dtype = tf.as_dtype(feature.raw_dtype)
            if (dtype == tf.string) != (tensor.dtype == tf.string):
                raise InputError(
                    f'Feature "{feature.name}" is {tensor.dtype.name}; it must be {dtype.name}.'
                )
            tensors[feature.name] = tf.cast(tensor, dtype)
        return tensors

    def targets(self, labels: Any) -> Any:
        if labels is None:
            raise InputError("input_fn must give (features, labels); it gives no labels.")
        return self.head.encode(labels)

    def __call__(self, batch: inputs.Batch) -> Rows:
        features, labels = batch
        raw, targets = self.raw(features), self.targets(labels)
        weights = self.head.example_weights(features, len(targets))
        return Rows(self.encoder(raw), raw, targets, weights)

    def collect(self, batch: inputs.Batch) -> Rows:
        """Prepares any number of rows, a piece at a time. Raw features are shared, not copied."""
        encoded = rows.concatenate(self(piece)._replace(raw={}) for piece in rows.pieces(batch))
        raw = {f.name: batch[0][f.name] for f in self.encoder.features or ()}
        return encoded._replace(raw=raw)


def read(
    input_fn: inputs.InputFn, *, steps: int | None = None, limit: int | None = None
) -> inputs.Batch:
    """Returns the input as arrays: all of it, its first `steps` batches or about `limit` rows."""
    if isinstance(input_fn, inputs.ArrayInput) and steps is None:
        whole = (input_fn.features, input_fn.labels)
        count = rows.length(whole)
        if limit is None or count <= limit:
            return whole
        chosen = np.random.default_rng(input_fn.seed).choice(count, limit, replace=False)
        return rows.apply(lambda array: array[chosen], whole)
    if steps is None and limit is None and inputs.is_endless(input_fn):
        raise InputError("The input repeats for ever. Remove repeat(), or give a number of steps.")
    batches = inputs.batches(input_fn, steps=steps)
    if limit is not None:
        batches = itertools.islice(batches, -(-limit // rows.INFERENCE_ROWS))
    return rows.concatenate(_not_empty(batches))


def agree(batch: inputs.Batch, workers: Workers) -> inputs.Batch:
    """Returns the chief's rows, which are sent only if an unseeded input gave others elsewhere."""
    if workers.count == 1:
        return batch
    sums = tuple(
        zlib.crc32(repr(a[:1000].tolist()).encode() if a.dtype == object else a.tobytes())
        for a in tf.nest.flatten(batch)
        if a is not None
    )
    return batch if len(set(workers.gather(sums))) == 1 else workers.agree(batch)


def _not_empty(batches: Iterable[inputs.Batch]) -> Iterator[inputs.Batch]:
    empty = True
    for batch in batches:
        empty = False
        yield batch
    if empty:
        raise InputError("input_fn gives no rows.")


def with_ranks(table: Rows, seed: int) -> Rows:
    """Orders rows by target with ties shuffled, so that `rank % k` gives stratified folds."""
    rng = np.random.default_rng(seed)
    order = np.lexsort((rng.random(len(table.targets)), table.targets[:, 0]))
    return table._replace(ranks=np.argsort(order).astype(np.int32))

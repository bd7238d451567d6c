"""Reads an `input_fn`, whether it makes a `tf.data.Dataset` or wraps arrays."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data import rows
from adanet_tfx.errors import InputError
from adanet_tfx.features import Feature, Kind

InputFn = Callable[..., tf.data.Dataset]
Batch = tuple[dict[str, Any], Any]

# A feature of this name flags rows as padding. The first batch with any is the input's last.
STOPPING_SIGNAL = "stopping_signal"


@dataclass(frozen=True)
class Overflow:
    """Training rows that memory has no room for: an endless shuffled stream, and their number."""

    input_fn: InputFn
    rows: int


@dataclass(frozen=True, eq=False)
class ArrayInput:
    """An `input_fn` over arrays; see `from_arrays`.

    Attributes:
        overflow: The rest of the rows, if the arrays are a random sample. Gradient steps draw on
            both; selection, and subnetworks that fit themselves, use the sample.
    """

    features: dict[str, Any]
    labels: Any
    batch_size: int
    seed: int
    overflow: Overflow | None = None

    def __call__(self) -> tf.data.Dataset:
        tensors = rows.apply(tf.constant, (self.features, self.labels))
        count = rows.length(self.features)
        order = tf.data.Dataset.range(count).shuffle(count, seed=self.seed).repeat()
        return order.batch(self.batch_size).map(
            lambda indices: rows.apply(lambda tensor: tf.gather(tensor, indices), tensors)
        )


def from_arrays(
    features: Mapping[str, Any], labels: Any = None, *, batch_size: int = 256, seed: int = 0
) -> ArrayInput:
    """Returns an `input_fn` for data in memory: arrays by name, or a pandas frame.

    Training sees endless shuffled batches; evaluation, selection and prediction see each row once,
    in order. The engine gathers whole batches from the arrays, which is several times cheaper than
    `tf.data` slicing and joining them row by row.
    """
    if STOPPING_SIGNAL in features:
        raise InputError(f'"{STOPPING_SIGNAL}" is for streams. Leave flagged rows out of arrays.')
    arrays = {name: _array(features[name]) for name in features}
    if isinstance(labels, Mapping):
        labels = {name: _array(values) for name, values in labels.items()}
    elif labels is not None:
        labels = _array(labels)
    sizes = {len(array) for array in tf.nest.flatten((arrays, labels)) if array is not None}
    if not arrays or len(sizes) != 1 or 0 in sizes:
        raise InputError(
            f"Features and labels need the same, positive number of rows; got {sorted(sizes)}."
        )
    return ArrayInput(arrays, labels, batch_size, seed)


def _array(values: Any) -> Any:
    array = np.asarray(values)
    if array.dtype.kind == "O":
        # pandas marks a missing string with None or NaN.
        return np.where((array != array) | np.equal(array, None), "", array)  # type: ignore[call-overload]
    return array.astype(object) if array.dtype.kind in "SU" else array


def open_dataset(input_fn: InputFn) -> tf.data.Dataset:
    """Calls `input_fn` and returns its batches as (features, labels or None)."""
    dataset = input_fn(params={}) if _requires(input_fn, "params") else input_fn()
    if not isinstance(dataset, tf.data.Dataset):
        raise InputError(f"input_fn must return a tf.data.Dataset; got {type(dataset).__name__}.")
    spec = dataset.element_spec
    features = spec[0] if isinstance(spec, tuple) else spec
    if not isinstance(features, Mapping) or (isinstance(spec, tuple) and len(spec) != 2):
        raise InputError(f"input_fn must give (dict of features, labels); it gives {spec}.")
    for name, feature in features.items():
        if not isinstance(feature, tf.TensorSpec) or feature.shape.rank == 0:
            raise InputError(
                f'Feature "{name}" must be a dense tensor with a row for each example; got '
                f"{feature}. Batch the dataset, and make sparse or ragged features dense."
            )
    return untuned(_until_stop(dataset) if STOPPING_SIGNAL in features else dataset)


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turns off the autotuner, unless the dataset's options ask for it.

    Its thread can miss the signal to stop, and deleting the iterator then blocks for as long again
    as it was in use, up to a minute. Without it, `AUTOTUNE` stands for the number of cores.
    """
    options = tf.data.Options()
    options.autotune.enabled = bool(dataset.options().autotune.enabled)
    return dataset.with_options(options)


def _until_stop(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Drops flagged rows before anything looks at them, and reads no batch after theirs."""

    def unflagged(*element: Any) -> tf.data.Dataset:
        features = dict(element[0])
        flags = tf.cast(features.pop(STOPPING_SIGNAL), tf.bool)
        real = ~tf.reshape(flags, tf.shape(flags)[:1])
        kept = rows.apply(lambda tensor: tf.boolean_mask(tensor, real), (features, *element[1:]))
        batch = tf.data.Dataset.from_tensors(
            (kept if element[1:] else kept[0], tf.reduce_any(real))
        )
        # A second copy marks the end. Waiting for the next batch could take for ever.
        return batch.repeat(2 - tf.cast(tf.reduce_all(real), tf.int64)).enumerate()

    marked = dataset.flat_map(unflagged).take_while(lambda copy, item: (copy == 0) & item[1])
    return marked.map(lambda _, item: item[0])


def _requires(function: InputFn, name: str) -> bool:
    parameter = inspect.signature(function).parameters.get(name)
    return parameter is not None and parameter.default is parameter.empty


def batches(input_fn: InputFn, *, steps: int | None = None) -> Iterator[Batch]:
    """Yields the input once, or its first `steps` batches, regrouped for inference."""
    if isinstance(input_fn, ArrayInput):
        stop = None if steps is None else steps * input_fn.batch_size
        yield from rows.pieces(rows.apply(lambda a: a[:stop], (input_fn.features, input_fn.labels)))
        return
    dataset = open_dataset(input_fn)
    if steps is not None:
        dataset = dataset.take(steps)
    for element in dataset.rebatch(rows.INFERENCE_ROWS):
        yield split(element)


def split(element: Any) -> Batch:
    features, labels = element if isinstance(element, tuple) else (element, None)
    return dict(features), labels


def is_endless(input_fn: InputFn) -> bool:
    return not isinstance(input_fn, ArrayInput) and bool(
        open_dataset(input_fn).cardinality() == tf.data.INFINITE_CARDINALITY
    )


def describe(name: str, values: Any) -> Feature:
    """Returns the feature that a batch of `values` is an instance of."""
    dtype = tf.as_dtype(values.dtype)
    kind: Kind = "float" if dtype.is_floating else "category" if dtype == tf.string else "integer"
    return Feature(name=name, kind=kind, shape=tuple(values.shape[1:]), dtype=dtype.name)

"""A bounded sample of the eval rows, and which columns they turn out to hold."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from adanet_tfx.components import examples
from adanet_tfx.components.evaluator.options import EvaluatorOptions
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.features import Feature, Kind
from adanet_tfx.model_card import ModelCard

ROWS = 1024
_SCANNED_BATCHES = 16


def draw(paths: Sequence[str]) -> list[bytes]:
    """Records drawn evenly, in random order, from the first 131,072 in `paths`."""
    rng = np.random.default_rng(0)
    records: list[bytes] = []
    keys = np.empty(0)
    for batch in itertools.islice(examples.read_serialized(paths), _SCANNED_BATCHES):
        records, keys = records + batch, np.append(keys, rng.random(len(batch)))
        lowest = np.argsort(keys)[:ROWS]
        records, keys = [records[index] for index in lowest], keys[lowest]
    return records


def columns_of(records: list[bytes], card: ModelCard) -> dict[str, Feature]:
    """The features of `card`, and each other column with a value in `records`, as it is stored."""
    batch = examples.decode(records)
    found = {
        name: Feature(name=name, kind=_kind(column.type.value_type), shape=_shape(column))
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
        if not pa.types.is_null(column.type) and len(column.flatten())
    }
    for feature in card.features:
        if feature.name in found and not same_storage(feature, found[feature.name]):
            raise InputError(
                f'The model takes "{feature.name}" as {feature.kind}, but the eval rows hold '
                f"{found[feature.name].kind} values. Give the Evaluator the raw examples that the "
                "model was trained on."
            )
    return found | {feature.name: feature for feature in card.features}


def same_storage(one: Feature, other: Feature) -> bool:
    """Whether a `tf.Example` that suits one suits the other."""
    kinds = {one.kind, other.kind}
    same_size = np.prod(one.shape) == np.prod(other.shape)
    return bool(same_size) and (len(kinds) == 1 or kinds == {"category", "date"})


def needed_columns(
    known: dict[str, Feature], cards: Sequence[ModelCard], options: EvaluatorOptions
) -> tuple[Feature, ...]:
    """The columns to decode. `cards` start with the model's, whose labels and weights count."""
    targets = [name for h in cards[0].heads for name in (h.name, h.weight_column) if name]
    for name in targets:
        if name not in known:
            raise InputError(
                f'The model needs the column "{name}" to be measured, but the eval rows have no '
                f"values for it.{did_you_mean(name, known)}"
            )
    options.check(columns=[name for name, column in known.items() if not column.shape])
    for one in options.all_slices:
        if one.edges and known[one.column].kind not in ("float", "integer"):
            raise InputError(f'The slice "{one.column}" has edges, but does not hold numbers.')
    inputs: Iterable[str] = (feature.name for card in cards for feature in card.features)
    names = dict.fromkeys([*inputs, *targets, *(one.column for one in options.all_slices)])
    return tuple(known[name] for name in names)


def _kind(stored: pa.DataType) -> Kind:
    if pa.types.is_floating(stored):
        return "float"
    return "integer" if pa.types.is_integer(stored) else "category"


def _shape(column: pa.Array) -> tuple[int, ...]:
    size = int(column.value_lengths().fill_null(0).to_numpy().max())
    return () if size == 1 else (size,)

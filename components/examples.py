"""Reads an `Examples` artifact as Arrow batches, and a schema as model features."""

import os
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx import types
from tfx.types import artifact_utils
from tfx.utils import io_utils
from tfx_bsl.coders import example_coder

from adanet_tfx.data.inputs import untuned
from adanet_tfx.errors import InputError
from adanet_tfx.features import Feature, Kind

BATCH_ROWS = 8192

_KINDS: dict[int, Kind] = {
    schema_pb2.FLOAT: "float",
    schema_pb2.INT: "integer",
    schema_pb2.BYTES: "category",
}


def split_files(artifacts: Sequence[types.Artifact], split: str) -> list[str]:
    """Returns the files of one split of `artifacts`, in a stable order."""
    folders = artifact_utils.get_split_uris(list(artifacts), split)
    return matching_files(os.path.join(folder, "*") for folder in folders)


def matching_files(patterns: Iterable[str]) -> list[str]:
    """Expands patterns of the form `folder/*`, whatever characters the folder's name holds."""
    folders = [os.path.dirname(pattern) for pattern in patterns]
    return [os.path.join(f, name) for f in folders for name in sorted(tf.io.gfile.listdir(f))]


def read_serialized(files: Sequence[str]) -> Iterator[list[bytes]]:
    """Yields the records of gzipped TFRecord files, in order, a batch at a time."""
    records = tf.data.TFRecordDataset(tf.constant(files, tf.string), compression_type="GZIP")
    for batch in untuned(records).batch(BATCH_ROWS).as_numpy_iterator():
        yield batch.tolist()


def read_batches(
    files: Sequence[str], features: Iterable[Feature] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yields the `tf.Example`s in `files`, decoded as by `decode`."""
    features = None if features is None else tuple(features)
    return (decode(serialized, features) for serialized in read_serialized(files))


def decode(serialized: list[bytes], features: Iterable[Feature] | None = None) -> pa.RecordBatch:
    """Returns one column of lists per feature.

    Given `features`, the batch has exactly those columns, even where no row has a value for one.
    """
    schema = None
    if features is not None:
        types_by_kind = {kind: stored for stored, kind in _KINDS.items()}
        schema = schema_pb2.Schema(
            feature=[
                schema_pb2.Feature(name=f.name, type=types_by_kind.get(f.kind, schema_pb2.BYTES))
                for f in features
            ]
        ).SerializeToString()
    return example_coder.ExamplesToRecordBatchDecoder(schema).DecodeBatch(serialized)


def read_schema(path: str) -> schema_pb2.Schema:
    return io_utils.parse_pbtxt_file(path, schema_pb2.Schema())


def features_of(schema: schema_pb2.Schema) -> tuple[Feature, ...]:
    """Returns every column that `schema` describes, the label included, but not deprecated ones."""
    return tuple(_feature(column) for column in schema.feature if not column.deprecated)


def _feature(column: schema_pb2.Feature) -> Feature:
    if column.type not in _KINDS:
        raise InputError(
            f'The schema gives "{column.name}" no usable type. Make it FLOAT, INT or BYTES, '
            "or mark it `deprecated: true`."
        )
    is_date = column.type == schema_pb2.BYTES and column.HasField("time_domain")
    shape = tuple(dimension.size for dimension in column.shape.dim)
    return Feature(
        name=column.name,
        kind="date" if is_date else _KINDS[column.type],
        shape=() if shape == (1,) else shape,
    )

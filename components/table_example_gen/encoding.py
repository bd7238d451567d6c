"""Writes one span as gzipped TFRecords of `tf.Example`s, a block at a time."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from etils import epath
from tfx_bsl.coders import example_coder

from adanet_tfx.components.table_example_gen.split import SplitKey, Splitter
from adanet_tfx.components.table_example_gen.summary import SPLITS
from adanet_tfx.tables import spellings
from adanet_tfx.tables.conversion import Rows
from adanet_tfx.tables.layout import Layout
from adanet_tfx.tables.masks import mask
from adanet_tfx.tables.reader import Table

SAMPLE_FILE = "sample.gz"
# SchemaGen lists a column's categories if it has no more than these.
MAX_LISTED_CATEGORIES = 400

# Beam cannot split a gzipped file, so this is what one worker gets at a time.
_SHARD_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Encoded:
    rows: dict[str, int]
    shards: dict[str, tuple[str, ...]]
    sample: pa.Table


def encode(
    table: Table, layout: Layout, key: SplitKey, folder: epath.Path, *, sample_rows: int
) -> Encoded:
    """Writes the rows that have a label, and a sample of them, into `folder`."""
    folder.rmtree(missing_ok=True)
    folder.mkdir(parents=True)
    splitter, sampler = Splitter(key), _Sampler(layout, share=sample_rows / table.rows)
    writers = {split: _Shards(folder, split) for split in SPLITS}
    try:
        for rows in table.read([*layout.columns, *key.columns]):
            batch = _typed(rows, layout)
            labelled = batch.column(layout.label.name).is_valid()
            is_eval = pa.array(splitter.is_eval(rows)).filter(labelled)
            batch = batch.filter(labelled)
            writers["train"].write(batch.filter(pc.invert(is_eval)))
            writers["eval"].write(batch.filter(is_eval))
            sampler.add(batch)
    finally:
        for writer in writers.values():
            writer.close()
    sample = pa.Table.from_batches(sampler.batches)
    write_examples(folder / SAMPLE_FILE, sampler.batches)
    return Encoded(
        rows={split: writer.rows for split, writer in writers.items()},
        shards={split: tuple(writer.names) for split, writer in writers.items()},
        sample=sample,
    )


def write_examples(path: epath.Path, batches: Iterable[pa.RecordBatch]) -> None:
    with _open(path) as writer:
        for batch in batches:
            _write(writer, _serialized(batch))


def _write(writer: tf.io.TFRecordWriter, examples: Iterable[bytes]) -> None:
    for example in examples:
        writer.write(example)


def _typed(rows: Rows, layout: Layout) -> pa.RecordBatch:
    label = rows.values(layout.label)
    if layout.classes:
        rows.refuse(
            layout.label.name,
            pc.and_not(label.is_valid(), spellings.is_among(label, layout.classes)),
            f", which is not one of the label's known values: {', '.join(layout.classes):.200}. "
            "Correct it, or list it under format.missing.",
        )
    if layout.weights:
        usable = pc.greater_equal(rows.values(layout.weights), 0).fill_null(False)
        complaint = " where a weight of zero or more is expected. Correct it."
        rows.refuse(layout.weights.name, pc.and_not(label.is_valid(), usable), complaint)
    return pa.RecordBatch.from_pydict({c.name: rows.values(c) for c in layout.columns})


def _serialized(batch: pa.RecordBatch) -> list[bytes]:
    if len(batch) == 0:
        return []
    lists = pa.RecordBatch.from_arrays(list(map(_as_lists, batch.columns)), batch.schema.names)
    return list(example_coder.RecordBatchToExamplesEncoder().encode(lists))


def _as_lists(values: pa.Array) -> pa.Array:
    """Returns a list of one value for each cell, and null for a missing one."""
    present = mask(values.is_valid())
    offsets = pa.array(np.r_[0, np.cumsum(present)], pa.int64(), mask=np.r_[~present, False])
    values = values.drop_null()
    if pa.types.is_string(values.type):
        values = values.cast(pa.large_binary())
    return pa.LargeListArray.from_arrays(offsets, values)


def _open(path: epath.Path) -> tf.io.TFRecordWriter:
    # The quickest level: examples repeat their keys, so they shrink well all the same.
    return tf.io.TFRecordWriter(str(path), tf.io.TFRecordOptions("GZIP", compression_level=1))


class _Shards:
    """The files of one split. A batch is compressed while the next is read and serialized."""

    def __init__(self, folder: epath.Path, split: str) -> None:
        self._folder, self._split = folder, split
        self._writer: tf.io.TFRecordWriter | None = None
        self._thread = ThreadPoolExecutor(1)
        self._written: Future[None] = self._thread.submit(lambda: None)
        self.rows = 0
        self.names: list[str] = []

    def write(self, batch: pa.RecordBatch) -> None:
        examples = _serialized(batch)
        self._written.result()
        if examples and self.rows >= len(self.names) * _SHARD_ROWS:
            self._close_file()
            self.names.append(f"{self._split}-{len(self.names):05}.gz")
            self._writer = _open(self._folder / self.names[-1])
        self._written = self._thread.submit(_write, self._writer, examples)
        self.rows += len(examples)

    def close(self) -> None:
        self._thread.shutdown()
        self._written.result()
        self._close_file()

    def _close_file(self) -> None:
        if self._writer is not None:
            self._writer.close()


class _Sampler:
    """Draws a share of the rows, and each category's first row, so that none is overlooked."""

    def __init__(self, layout: Layout, *, share: float) -> None:
        self._share, self._random = share, np.random.default_rng(0)
        self._seen: dict[str, set[str]] = {
            column.name: set() for column in layout.inputs if column.kind == "category"
        }
        self.batches: list[pa.RecordBatch] = []

    def add(self, batch: pa.RecordBatch) -> None:
        drawn = self._random.random(len(batch)) < self._share
        for name, seen in self._seen.items():
            if len(seen) <= MAX_LISTED_CATEGORIES:
                values = batch.column(name)
                new = list({*values.unique()[: MAX_LISTED_CATEGORIES + 2].to_pylist()} - seen)
                drawn[pc.index_in(pa.array(new, pa.string()), values).to_numpy()] = True
                seen.update(new)
        self.batches.append(batch.filter(pa.array(drawn)))

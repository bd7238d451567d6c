"""A data folder that fills up span by span, and the store that reads it."""

import csv
import itertools

import numpy as np
import tensorflow as tf

from adanet_tfx.components.table_example_gen import window
from adanet_tfx.components.table_example_gen.options import Spans
from adanet_tfx.tables.inference import Request
from adanet_tfx.tables.options import Columns, Format


def trips(seed, rows=300, **replaced):
    """Returns columns of trips. Pass None to leave one out."""
    random = np.random.default_rng(seed)
    columns = {
        "fare": random.lognormal(2, 0.6, rows).round(2),
        "meters": random.integers(1, 10**6, rows),
        "payment": random.choice(["cash", "card"], rows),
        "tipped": random.choice(["no", "yes"], rows),
    }
    return {name: cells for name, cells in (columns | replaced).items() if cells is not None}


class Nightly:
    def __init__(self, folder):
        self.data, self.store = folder / "data", str(folder / "store")
        self._outputs = (folder / f"run-{number}" for number in itertools.count())

    def deliver(self, span, columns):
        path = self.data / span / "trips.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=False)])
        return path

    def run(self, *, label="tipped", columns=None, format=None, **spans):
        self.output, options = next(self._outputs), Spans(**spans)
        request = Request(
            label=label,
            columns=Columns(**columns or {}),
            format=Format(**format or {}),
            group=options.group,
        )
        folders = {name: str(self.output / name) for name in ("examples", "sample")}
        return window.assemble(str(self.data), request, options, store=self.store, **folders)

    def examples(self, split):
        """Returns the last run's rows, parsed by TensorFlow's own protos."""
        files = sorted(map(str, (self.output / "examples" / f"Split-{split}").iterdir()))
        records = tf.data.TFRecordDataset(files, "GZIP").as_numpy_iterator()
        parsed = (tf.train.Example.FromString(record).features.feature for record in records)
        return [{name: _value(feature) for name, feature in row.items()} for row in parsed]

    def column(self, split, name):
        return [row[name] for row in self.examples(split)]


def _value(feature):
    kind = feature.WhichOneof("kind")
    return kind and getattr(feature, kind).value[0]

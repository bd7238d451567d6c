"""The encoder for tables: raw numbers, strings, dates and missing values."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx.data import dates
from adanet_tfx.data.encoder import Encoder, Tensors
from adanet_tfx.features import MISSING_INTEGER, Feature, Kind

MAX_CATEGORIES = 20_000  # a column; rarer values count as unseen
MAX_ONE_HOT = 32  # a column, in `flatten`
QUANTILES = 32
_LARGEST = 1e30


class TableEncoder(Encoder):
    """Encodes a table as three matrices, with a column for each value that a row holds.

    - `numbers`: in their own units, NaN where missing. Integers and timestamps are first shifted
      near zero, so that float32 keeps their differences. A date adds its calendar fields.
    - `scaled`: the same, centred on the median, divided by the interquartile range and softly
      clipped to ±3, with 0 where missing; then a flag for each column that had missing values.
    - `categories`: 1 for the commonest value, and so on; 0 for one seen less than twice.

    Attributes:
        cardinalities: The number of ids in each column of `categories`.
        width: The number of columns that `flatten` gives.
        quantiles: [numbers, QUANTILES + 1], evenly spaced quantiles of each scaled number.
    """

    fit_rows = 200_000

    def fit(
        self, features: Sequence[Feature], sample: Mapping[str, Any]
    ) -> dict[str, NDArray[Any]]:
        self.features = tuple(features)
        raw = {f.name: tf.convert_to_tensor(sample[f.name]) for f in features}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a column may be all missing
            self._origins = np.nan_to_num(np.nanmedian(self._wide(raw)[0], axis=0)).round()
            numbers = self._numbers(raw).numpy().astype(np.float64)
            levels = np.linspace(0, 1, QUANTILES + 1)
            quantiles = np.zeros((QUANTILES + 1, 0))
            if numbers.size:
                quantiles = np.nan_to_num(np.nanquantile(numbers, levels, axis=0))
            deviation = np.nan_to_num(np.nanstd(numbers, axis=0))
        middle = quantiles[QUANTILES * 3 // 4] - quantiles[QUANTILES // 4]
        spread = np.where(middle > 0, middle, np.where(deviation > 0, 2 * deviation, 1))
        vocabularies = [_vocabulary(column) for column in self._matrix(raw, "category").numpy().T]
        words = pa.array([word for words in vocabularies for word in words], pa.binary())
        return {
            "origins": self._origins,
            "quantiles": quantiles.T.astype(np.float32),
            "spread": spread.astype(np.float32),
            "flagged": np.flatnonzero(np.isnan(numbers).any(axis=0)),
            "vocabulary_sizes": np.array([len(words) for words in vocabularies], int),
            "word_lengths": np.array([len(word) for word in words.to_pylist()], int),
            "words": np.frombuffer(b"".join(words.to_pylist()), np.uint8),
        }

    def restore(self, features: Sequence[Feature], learned: Mapping[str, NDArray[Any]]) -> None:
        super().restore(features, learned)
        self._origins, self._spread = learned["origins"], learned["spread"]
        self._flagged = learned["flagged"]
        self._median = learned["quantiles"][:, QUANTILES // 2]
        self.quantiles = self._scale(tf.constant(learned["quantiles"].T)).numpy().T
        self.cardinalities = learned["vocabulary_sizes"] + 1
        indicators = np.minimum(self.cardinalities - 1, MAX_ONE_HOT)
        self._hot_columns = np.repeat(np.arange(len(indicators)), indicators)
        self._hot_ids = np.array([i + 1 for n in indicators for i in range(n)], np.int32)
        self.width = len(self._spread) + len(self._flagged) + len(self._hot_ids)

        # One table serves all columns, so a wide model has one lookup op rather than hundreds.
        self._prefixes = np.array([b"%d:" % i for i in range(len(self.cardinalities))], object)
        text, ends = learned["words"].tobytes(), np.cumsum(learned["word_lengths"])
        words = [text[end - n : end] for end, n in zip(ends, learned["word_lengths"], strict=True)]
        keys = np.repeat(self._prefixes, self.cardinalities - 1) + np.array(words, object)
        ids = [i for cardinality in self.cardinalities for i in range(1, cardinality)]
        self._ids = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer([b"", *keys], [0, *ids], tf.string, tf.int32), 0
        )

    def __call__(self, raw: Tensors) -> dict[str, tf.Tensor]:
        numbers = self._numbers(raw)
        missing = tf.math.is_nan(numbers)
        flags = tf.cast(tf.gather(missing, self._flagged, axis=1), tf.float32)
        words = tf.add(tf.constant(self._prefixes, tf.string), self._matrix(raw, "category"))
        return {
            "numbers": numbers,
            "scaled": tf.concat([tf.where(missing, 0.0, self._scale(numbers)), flags], axis=1),
            "categories": self._ids.lookup(words),
        }

    def flatten(self, encoded: Tensors) -> tf.Tensor:
        """Returns `scaled`, and an indicator for each of the commonest values of each category."""
        repeated = tf.gather(tf.transpose(encoded["categories"]), self._hot_columns)
        indicators = tf.cast(tf.equal(tf.transpose(repeated), self._hot_ids), tf.float32)
        return tf.concat([encoded["scaled"], indicators], axis=1)

    def _scale(self, numbers: tf.Tensor) -> tf.Tensor:
        scores = tf.clip_by_value((numbers - self._median) / self._spread, -1e6, 1e6)
        return scores * tf.math.rsqrt(1 + tf.square(scores / 3))

    def _numbers(self, raw: Tensors) -> tf.Tensor:
        wide, calendar = self._wide(raw)
        shifted = tf.cast(wide - self._origins, tf.float32)
        numbers = tf.concat([self._matrix(raw, "float"), shifted, calendar], axis=1)
        return tf.where(tf.abs(numbers) > _LARGEST, tf.sign(numbers) * _LARGEST, numbers)

    def _wide(self, raw: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the values that need float64, and the dates' calendar fields."""
        integers, text = self._matrix(raw, "integer"), self._matrix(raw, "date")
        missing = tf.constant(np.nan, tf.float64)
        wide = tf.where(integers == MISSING_INTEGER, missing, tf.cast(integers, tf.float64))
        if not text.shape[1]:
            return wide, tf.zeros_like(text, tf.float32)
        seconds, calendar = dates.parse(text)
        fields = text.shape[1] * len(dates.CALENDAR_FIELDS)
        return tf.concat([wide, seconds], axis=1), tf.reshape(calendar, [-1, fields])

    def _matrix(self, raw: Tensors, kind: Kind) -> tf.Tensor:
        """Returns the features of one kind side by side."""
        dtype = {"float": tf.float32, "integer": tf.int64}.get(kind, tf.string)
        features = self.features or ()
        chosen = [f for f in features if f.kind == kind]
        if not chosen:
            return tf.zeros([tf.shape(raw[features[0].name])[0], 0], dtype)
        tensors = [tf.cast(raw[f.name], dtype) for f in chosen]
        if all(tensor.shape.rank == 1 for tensor in tensors):
            return tf.stack(tensors, axis=1)
        return tf.concat([tf.reshape(t, [-1, int(np.prod(t.shape[1:]))]) for t in tensors], axis=1)


def _vocabulary(column: NDArray[Any]) -> list[bytes]:
    counted = pa.array(column, pa.binary()).value_counts()
    counts = counted.field("counts").to_numpy()
    order = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    words: list[bytes] = counted.field("values").take(order[counts[order] > 1]).to_pylist()
    return words

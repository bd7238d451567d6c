"""Deals rows to train and eval by their content, so that a row keeps its split for ever."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from adanet_tfx.tables.conversion import Rows
from adanet_tfx.tables.layout import Column, Layout
from adanet_tfx.tables.masks import mask

Hashes = NDArray[np.uint64]

_SALTS = 200
_ROWS_TO_CHOOSE_ON = 30_000
# With this many independent draws, a tenth is 10% ± 1.5%.
_ENOUGH_DRAWS = 400


@dataclass(frozen=True, kw_only=True)
class SplitKey:
    """A row is an eval row if hash(salt, its values in `columns`) falls below `fraction`.

    Attributes:
        columns: The inputs of the first run, so that copies of a row stay together; or the group.
        numbers_copies: Whether a row's place among its copies is hashed too. A table of few
            different rows could not be split otherwise.
    """

    columns: tuple[Column, ...]
    fraction: float
    numbers_copies: bool = False
    salt: int = 0

    def is_eval(self, hashes: Hashes) -> NDArray[np.bool_]:
        salted = _mix(hashes + _mix(np.array([self.salt], np.uint64)))
        return np.asarray(salted < np.uint64(self.fraction * 2**64))


class Splitter:
    """Applies a key to the blocks of one span, in order."""

    def __init__(self, key: SplitKey) -> None:
        self._key = key
        self._copies: Counter[int] = Counter()

    def is_eval(self, rows: Rows) -> NDArray[np.bool_]:
        hashes = _hash_rows(rows, self._key.columns)
        if self._key.numbers_copies:
            hashes = _numbered(hashes, self._copies)
        return self._key.is_eval(hashes)


def choose_key(
    blocks: Iterable[Rows], layout: Layout, *, group: Column | None, fraction: float
) -> SplitKey:
    """Returns a key that gives eval about `fraction` of these rows, and train every class."""
    key = SplitKey(columns=(group,) if group else layout.inputs, fraction=fraction)
    hashed, labelled = [], []
    for rows in blocks:
        has_label = mask(rows.values(layout.label).is_valid())
        hashed.append(_hash_rows(rows, key.columns)[has_label])
        labelled.append(_hash_rows(rows, [layout.label])[has_label])
        if sum(map(len, hashed)) >= _ROWS_TO_CHOOSE_ON:
            break
    hashes, labels = np.concatenate(hashed), np.concatenate(labelled)

    copies = np.unique(hashes, return_counts=True)[1]
    draws = len(hashes) ** 2 / np.square(copies).sum()  # Kish's effective sample size
    if group is None and draws < min(_ENOUGH_DRAWS, len(hashes) / 3):
        key = dataclasses.replace(key, columns=(*key.columns, layout.label), numbers_copies=True)
        hashes = _numbered(_mix(hashes) + labels, Counter())

    def flaws(key: SplitKey) -> tuple[bool, int, float]:
        is_eval = key.is_eval(hashes)
        untrained = len(np.setdiff1d(labels[is_eval], labels[~is_eval])) if layout.classes else 0
        error = abs(is_eval.mean() / fraction - 1)
        return bool(is_eval.all() or not is_eval.any()), untrained, max(error - 0.1, 0)

    best = None
    for salt in range(_SALTS):
        candidate = dataclasses.replace(key, salt=salt)
        if best is None or flaws(candidate) < best:
            key, best = candidate, flaws(candidate)
        if not any(best):
            break
    return key


def _hash_rows(rows: Rows, columns: Sequence[Column]) -> Hashes:
    hashes = np.zeros(len(rows), np.uint64)
    for column in columns:
        # Leniently, so that a column which has since changed its type moves no row.
        hashes = _mix(hashes) + _hash_values(rows.values(column, strict=False))
    return hashes


def _hash_values(values: pa.Array) -> Hashes:
    if pa.types.is_string(values.type):
        encoded = values.fill_null("").cast(pa.binary()).dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        digests = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
        return np.asarray(np.frombuffer(digests, "<u8")[encoded.indices.to_numpy()])
    numbers = values.fill_null(0).to_numpy() + 0  # which makes -0.0 into 0.0
    bits = numbers.view(f"u{numbers.itemsize}").astype(np.uint64)
    return np.where(mask(values.is_valid()), _mix(bits), np.uint64(0))


def _numbered(hashes: Hashes, copies: Counter[int]) -> Hashes:
    """Mixes into each hash how often it has occurred, here and in `copies`, which is updated."""
    distinct, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    before = np.array([copies[value] for value in distinct.tolist()], np.int64)
    copies.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
    ranks = np.argsort(np.argsort(inverse, kind="stable"))
    places = ranks + (before - (np.cumsum(counts) - counts))[inverse]
    return np.asarray(_mix(hashes) + places.astype(np.uint64))


def _mix(x: Hashes) -> Hashes:
    """SplitMix64. No library's hash is promised to stay the same, and this one must."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))

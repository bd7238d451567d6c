"""Chooses between searching afresh, replaying an earlier architecture and growing its ensemble."""

import dataclasses
import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tfx.dsl.io import fileio

from adanet_tfx import files, reports
from adanet_tfx.components.adanet_trainer.options import Retraining, SearchOptions
from adanet_tfx.records import Record

LINEAGE_FILE = "lineage.json"
SEEN_FILE = "seen_rows.npz"

MAX_DATA_GROWTH = 4  # past this, an architecture is too small for the data
MIN_UNSEEN_ROWS = 200  # half of them select


@dataclass(frozen=True, kw_only=True)
class Lineage(Record):
    """How a model descends from the last fresh search.

    Attributes:
        settings: A digest of the columns, classes and options of that search.
        searched_rows: How many rows it had.
        generation: How many times its result has since been replayed or grown.
    """

    mode: Retraining
    reason: str
    settings: str
    searched_rows: int
    generation: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Base:
    """An earlier `model_run`. `seen` has the hash of each row that any of its members has met."""

    folder: str
    lineage: Lineage
    report: reports.SearchReport
    seen: NDArray[np.uint64]

    @classmethod
    def read(cls, folder: str | None) -> "Base | None":
        if folder is None or not fileio.exists(os.path.join(folder, LINEAGE_FILE)):
            return None
        return cls(
            folder=folder,
            lineage=files.read_record(os.path.join(folder, LINEAGE_FILE), Lineage),
            report=files.read_record(os.path.join(folder, reports.FILE_NAME), reports.SearchReport),
            seen=files.read_arrays(os.path.join(folder, SEEN_FILE))["hashes"],
        )

    def unseen(self, hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
        return np.isin(hashes, self.seen, invert=True)


def choose(
    base: Base | None,
    options: SearchOptions,
    *,
    settings: str,
    rows: int,
    hashes: NDArray[np.uint64],
) -> Lineage:
    """Retrains as `options` ask, unless that would be unsound, and then says why."""
    if options.retrain == "search" or base is None:
        reason = ""
    elif base.lineage.settings != settings:
        reason = "the columns, classes or search options have changed"
    elif base.lineage.generation + 1 >= options.search_every:
        reason = f"search_every is {options.search_every}"
    elif rows > MAX_DATA_GROWTH * base.lineage.searched_rows:
        reason = f"there are over {MAX_DATA_GROWTH} times as many rows as the last search had"
    else:
        heir = dataclasses.replace(base.lineage, generation=base.lineage.generation + 1)
        if options.retrain == "grow" and base.unseen(hashes).sum() < MIN_UNSEEN_ROWS:
            reason = f"growing needs {MIN_UNSEEN_ROWS} rows that no member has trained on"
            return dataclasses.replace(heir, mode="replay", reason=reason)
        return dataclasses.replace(heir, mode=options.retrain, reason="")
    return Lineage(mode="search", reason=reason, settings=settings, searched_rows=rows)


def write(folder: str, lineage: Lineage, base: Base | None, hashes: NDArray[np.uint64]) -> None:
    """Leaves in `folder` what a later run needs to build on this one."""
    if base is not None and lineage.mode == "grow":
        hashes = np.append(hashes, base.seen)
    files.write_arrays(os.path.join(folder, SEEN_FILE), {"hashes": np.unique(hashes)})
    files.write_record(os.path.join(folder, LINEAGE_FILE), lineage)

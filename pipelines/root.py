"""The folder that holds a pipeline's state. Imports no TensorFlow unless the folder is remote.

    serving/N/     pushed models; TensorFlow Serving, and the next run, take the highest
    withdrawn/N/   models that were rolled back
    runs/N/        each run's record, report and search
    data/          ingested spans, and the schema
    checkpoints/   the search in progress
    pipeline/      TFX's artifacts, which no later run needs

Nothing in it but TFX's metadata holds an absolute path, so it can be moved or copied.
"""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import filelock
from etils import epath

from adanet_tfx import files
from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import history
from adanet_tfx.pipelines.history import Run
from adanet_tfx.records import Record

log = logging.getLogger(__name__)

LOCK_FILE = ".lock"
SEARCH_FOLDER = "search"
REJECTED_FOLDER = "rejected_model"


@dataclass(frozen=True, kw_only=True)
class RootState(Record):
    """Its format version is that of the root's layout.

    Attributes:
        outgrown: The version being served when a change of schema was last accepted. If it does
            not fit the data, it is no longer a baseline.
    """

    outgrown: int | None = None


class Root:
    def __init__(self, path: str) -> None:
        self.path = epath.Path(path)
        self.serving = self.path / "serving"
        self.withdrawn = self.path / "withdrawn"
        self.records = self.path / "runs"
        self.data = self.path / "data"
        self.checkpoints = self.path / "checkpoints"
        self.artifacts = self.path / "pipeline"
        self.staging = self.path / "staging"
        self.logs = self.path / "logs"
        self.metadata = self.path / "metadata.sqlite"
        self.state_file = self.path / "root.json"
        self.is_local = "://" not in path

    @classmethod
    def existing(cls, path: str) -> "Root":
        """Opens a root that a run has written, and that this release can read."""
        root = cls(path)
        if not root.state_file.exists():
            raise InputError(f"No run has finished in {path}. Start one with `adanet-tfx run`.")
        root.state()
        return root

    def state(self) -> RootState:
        if not self.state_file.exists():
            return RootState()
        return files.read_record(str(self.state_file), RootState)

    def versions(self) -> list[int]:
        """Returns the pushed versions that are on disk and not withdrawn, oldest first."""
        return numbered(self.serving)

    def served_version(self) -> int | None:
        return max(self.versions(), default=None)

    def served_model(self) -> str:
        if (version := self.served_version()) is None:
            raise InputError(f"{self.path} has no pushed model. `adanet-tfx history` says why.")
        return str(self.serving / str(version))

    def folder(self, number: int) -> epath.Path:
        return self.records / str(number)

    def run(self, number: int) -> Run | None:
        """Returns None for a version that something else put in `serving/`."""
        file = self.folder(number) / history.FILE_NAME
        return files.read_record(str(file), Run) if file.exists() else None

    def run_numbers(self) -> list[int]:
        """Returns the runs that took effect.

        A push is recorded first and takes effect second, so a kill between the two leaves a last
        record with no model. It does not count, and the next run replaces it.
        """
        numbers = numbered(self.records)
        last = self.run(numbers[-1]) if numbers else None
        if last and last.version and last.version not in self.versions() + numbered(self.withdrawn):
            numbers.pop()
        return numbers

    def runs(self) -> list[Run]:
        return [run for number in self.run_numbers() if (run := self.run(number))]

    def last_run(self) -> Run | None:
        numbers = self.run_numbers()
        return self.run(numbers[-1]) if numbers else None

    def next_number(self) -> int:
        return max([0, *self.run_numbers(), *self.versions(), *numbered(self.withdrawn)]) + 1

    def anchor_version(self) -> int | None:
        """Returns the last version that beat its baseline by more than chance."""
        runs = (self.run(version) for version in reversed(self.versions()))
        return next((run.number for run in runs if run and run.is_anchor), None)

    def model_of(self, run: Run) -> epath.Path | None:
        name = str(run.number)
        places = [
            self.folder(run.number) / REJECTED_FOLDER,
            self.serving / name,
            self.withdrawn / name,
        ]
        return next((place for place in places if place.exists()), None)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for other commands on this machine. The system frees the lock of a killed one."""
        if not self.is_local:
            yield
            return
        lock = filelock.FileLock(self.path / LOCK_FILE)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except filelock.Timeout:
            log.info("Waiting for another command that is using %s", self.path)
            lock.acquire(poll_interval=0.2)
        except OSError as error:
            raise InputError(f"Cannot use {self.path} as the root: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()


def numbered(folder: epath.Path) -> list[int]:
    """Returns the numbers that entries of `folder` are named by, in order."""
    names = (entry.name for entry in folder.iterdir()) if folder.exists() else ()
    return sorted(int(name) for name in names if name.isdecimal())

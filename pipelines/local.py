"""Runs the pipeline on this machine. Imports TFX only once there is something new."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from adanet_tfx import files
from adanet_tfx.components.table_example_gen import spans
from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import changes
from adanet_tfx.pipelines.config import Config
from adanet_tfx.pipelines.history import FILE_NAME, Run
from adanet_tfx.pipelines.root import LOCK_FILE, Root, numbered

log = logging.getLogger(__name__)


def run(
    config: Config,
    *,
    around_tfx: Callable[[Root], AbstractContextManager[object]] = contextlib.nullcontext,
) -> Run:
    """Runs the pipeline, after any other run on the same root, and returns its outcome.

    Args:
        config: The pipeline.
        around_tfx: Is entered before TFX is imported, and only if it has to be.
    """
    root = Root(config.root)
    if not root.is_local:
        raise InputError(
            f"A local run keeps SQLite and a lock in its root, so {config.root} cannot be one. "
            "Use a folder, or run on Kubeflow."
        )
    is_new = not root.path.exists()
    with root.locked(), _undone_if_refused(root, remove=is_new):
        root.state()
        data = spans.fingerprint(config.data, str(root.data))
        if repeated := changes.repeated_run(root, changes.fingerprint(config, data)):
            return repeated
        with around_tfx(root):
            return _run_with_tfx(config, root)


def _run_with_tfx(config: Config, root: Root) -> Run:
    log.info("Starting TFX")
    from tfx.orchestration import metadata

    from adanet_tfx.pipelines.beam_runner import InProcessBeamDagRunner
    from adanet_tfx.pipelines.definition import build_pipeline

    if not root.metadata.exists():  # a new store numbers its executions from 1 again
        root.artifacts.rmtree(missing_ok=True)
    store = metadata.sqlite_metadata_connection_config(str(root.metadata))
    outputs = root.artifacts / "Pusher" / "run"
    earlier = set(numbered(outputs))
    InProcessBeamDagRunner().run(build_pipeline(config, metadata=store))
    if not (new := set(numbered(outputs)) - earlier):
        raise RuntimeError("TFX ended the run without its last step.")
    return files.read_record(str(outputs / str(max(new)) / FILE_NAME), Run)


@contextlib.contextmanager
def _undone_if_refused(root: Root, *, remove: bool) -> Iterator[None]:
    """Leaves a root that was empty as it found it, if the first run's input is refused."""
    was_empty = all(entry.name == LOCK_FILE for entry in root.path.iterdir())
    try:
        yield
    except InputError:
        if was_empty:
            for folder in (root.data, root.artifacts, root.checkpoints, root.logs):
                folder.rmtree(missing_ok=True)
            for file in (root.metadata, root.path / LOCK_FILE):
                file.unlink(missing_ok=True)
            if remove and not any(root.path.iterdir()):
                root.path.rmdir()
        raise

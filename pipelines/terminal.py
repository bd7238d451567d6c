"""Keeps the terminal for progress, and sends the chatter of TensorFlow, Beam and TFX to a file."""

import contextlib
import datetime
import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from types import FrameType

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.root import Root

_SHOWN = ("adanet_tfx.components", "adanet_tfx.pipelines")


class RunFailed(RuntimeError):
    """A fault whose traceback is in the log file."""


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """Shows this package's progress on standard error, and makes signals end the process at once.

    Any moment is safe to stop at. The Trainer delays a signal until it has checkpointed.
    """
    with open(os.dup(2), "w", errors="replace") as terminal:
        handler = logging.StreamHandler(terminal)
        loggers = [logging.getLogger(name) for name in _SHOWN]
        for logger in loggers:
            logger.setLevel(logging.INFO)
            logger.addHandler(handler)

        def stop(number: int, frame: FrameType | None) -> None:
            message = f"Stopped by {signal.Signals(number).name}. The next run carries on.\n"
            os.write(terminal.fileno(), message.encode())
            os._exit(1)

        previous = {n: signal.signal(n, stop) for n in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, action in previous.items():
                signal.signal(number, action)
            for logger in loggers:
                logger.removeHandler(handler)


@contextlib.contextmanager
def chatter_to_log(root: Root) -> Iterator[None]:
    """Redirects the descriptors themselves, since most of the chatter comes from C++."""
    root.logs.mkdir(exist_ok=True)
    now = datetime.datetime.now(datetime.timezone.utc)
    path = root.logs / f"{now:%Y%m%d-%H%M%S-%f}.log"
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with open(path, "a") as file:
        _flush()
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            with contextlib.suppress(OSError):  # the fault may be a full disk
                os.write(file.fileno(), traceback.format_exc().encode())
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise RunFailed(f"{cause}\nThe whole error is in {path}") from error
        finally:
            _flush()
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()

"""SIGTERM, which is how a scheduler says that it wants the machine back."""

import contextlib
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def on_sigterm(stop: Callable[[], None]) -> Iterator[None]:
    """While it lasts, SIGTERM calls `stop` and any earlier handler, and the process lives on."""
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread may handle signals
        return

    def handle(number: int, frame: FrameType | None) -> None:
        stop()
        _log.warning("Told to terminate: saving a checkpoint, from which the search can carry on.")
        if callable(earlier):
            earlier(number, frame)

    earlier = signal.getsignal(signal.SIGTERM)
    signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if earlier is None else earlier)

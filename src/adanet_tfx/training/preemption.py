"""Signals that ask a search to stop, such as a scheduler's SIGTERM. It checkpoints first."""

import contextlib
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def on_sigterm(stop: Callable[[], None]) -> Iterator[None]:
    """While it lasts, SIGTERM calls `stop` and any earlier handler, and the process lives on."""

    def handle(number: int, frame: FrameType | None) -> None:
        stop()
        _log.warning("Told to terminate: saving a checkpoint, from which the search can carry on.")
        if callable(earlier := displaced[number]):
            earlier(number, frame)

    with _handling(handle, signal.SIGTERM) as displaced:
        yield


@contextlib.contextmanager
def deferred_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Turns a first SIGTERM or Ctrl-C into `stop()`, and delivers it when the block ends.

    A second one is delivered at once.
    """
    received: list[int] = []

    def handle(number: int, frame: FrameType | None) -> None:
        received.append(number)
        _install(displaced)
        stop()

    with _handling(handle, signal.SIGINT, signal.SIGTERM) as displaced:
        yield
    if received:
        signal.raise_signal(received[0])


@contextlib.contextmanager
def _handling(handler: Any, *numbers: int) -> Iterator[dict[int, Any]]:
    """Yields the handlers that `handler` displaces. Only the main thread can have any."""
    is_main = threading.current_thread() is threading.main_thread()
    displaced = _install(dict.fromkeys(numbers if is_main else (), handler))
    try:
        yield displaced
    finally:
        _install(displaced)


def _install(handlers: dict[int, Any]) -> dict[int, Any]:
    # Python gives None for a handler that was set from C.
    return {n: signal.signal(n, handler) or signal.SIG_DFL for n, handler in handlers.items()}

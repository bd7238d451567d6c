"""Lets a search checkpoint before SIGTERM or Ctrl-C ends the process."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def deferred_signals(request_stop: Callable[[], None]) -> Iterator[None]:
    """Turns a first signal into `request_stop()`, and delivers it when the block ends.

    A second signal is delivered at once. Only the main thread can receive signals.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def on_signal(number: int, frame: FrameType | None) -> None:
        received.append(number)
        restore()
        request_stop()

    previous = {number: signal.signal(number, on_signal) for number in SIGNALS}
    try:
        yield
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])

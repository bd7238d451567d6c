"""Workers that talk through TensorFlow's collective operations."""

import contextlib
import pickle
import struct
import threading
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from adanet_tfx.distributed.workers import WorkerLostError, Workers

T = TypeVar("T")

_KEY = 1 << 24  # far above the group and instance keys that strategies count up to
_HEADER = struct.Struct("!IQ")  # the sender, and the length of the message
_SHORT_BYTES = 1024  # most messages fit, and so take one exchange
_PULSE_SECONDS = 0.5


class Cluster(Workers):
    """Messages have no time limit, since a worker may train for hours between two. A pulse has.

    When a pulse is missed, TensorFlow aborts every collective in the process, which frees the
    search from whichever one it is waiting in.
    """

    def __init__(self, strategy: Any, index: int, count: int, timeout: float) -> None:
        self.strategy, self.index, self.count, self._timeout = strategy, index, count, timeout
        self._own_failure: str | None = None
        self._trouble: str | None = None

    def gather(self, value: T) -> list[T]:
        return self._exchange(value, channel=0, timeout=0)

    @contextlib.contextmanager
    def in_touch(self, *signals: threading.Event) -> Iterator[None]:
        leaving, self._own_failure = threading.Event(), None
        pulse = threading.Thread(target=self._pulse, args=(signals, leaving), daemon=True)
        pulse.start()
        try:
            try:
                self.gather(None)
                yield
            except BaseException as error:
                self._own_failure = f"Worker {self.index} failed with {error!r}."
                raise
            finally:
                leaving.set()
                pulse.join()
        except tf.errors.OpError as error:
            if self._trouble is None:
                raise
            raise WorkerLostError(
                f"{self._trouble} Start all the workers again, and the search carries on from its "
                "last checkpoint."
            ) from error

    def _pulse(self, signals: Sequence[threading.Event], leaving: threading.Event) -> None:
        try:
            while True:
                left = leaving.wait(_PULSE_SECONDS)
                news = (left, self._own_failure, *(signal.is_set() for signal in signals))
                gone, failures, *raised = zip(*self._exchange(news, 1, self._timeout), strict=True)
                if all(gone) or failures[self.index]:
                    return
                if any(failures):
                    self._trouble = next(filter(None, failures))
                    # A collective that no one else joins times out, and so aborts the rest.
                    self._exchange(None, channel=2 + self.index, timeout=0.1)
                for signal, flags in zip(signals, raised, strict=True):
                    if any(flags):
                        signal.set()
        except tf.errors.OpError:
            self._trouble = self._trouble or "A worker died, or stopped answering."
            for signal in signals:
                signal.set()

    def _exchange(self, value: T, channel: int, timeout: float) -> list[T]:
        body = pickle.dumps(value)
        message = _HEADER.pack(self.index, len(body)) + body
        heard = self._all_gather(message[:_SHORT_BYTES], _SHORT_BYTES, channel, timeout)
        longest = _HEADER.size + max(_HEADER.unpack_from(head)[1] for head in heard)
        if longest > _SHORT_BYTES:
            heard = self._all_gather(message, 1 << longest.bit_length(), channel, timeout)
        return [
            value if sender == self.index else pickle.loads(theirs[_HEADER.size :])
            for sender, theirs in enumerate(sorted(heard, key=_HEADER.unpack_from))
        ]

    def _all_gather(self, message: bytes, size: int, channel: int, timeout: float) -> list[bytes]:
        """`size` is a power of two, because TensorFlow remembers each instance key's shape."""
        with tf.device("CPU:0"):
            gathered = tf.raw_ops.CollectiveGatherV2(
                input=np.frombuffer(message.ljust(size, b"\0"), np.int64)[None],
                group_size=self.count,
                group_key=_KEY,
                instance_key=_KEY + 64 * channel + size.bit_length(),
                ordering_token=[],
                timeout_seconds=timeout,
            )
        return [row.tobytes() for row in gathered.numpy()]

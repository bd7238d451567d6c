"""The processes of one search, and the few ways in which they keep in step."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class WorkerLostError(RuntimeError):
    """Another worker failed, died or never came."""


class Workers:
    """One process working alone; `Cluster` overrides `gather` for several.

    Every worker runs the same search, so all must call these methods in the same order, and
    whatever depends on a clock or a signal must pass through one of them before it is acted on.
    """

    index = 0
    count = 1

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def gather(self, value: T) -> list[T]:
        """Waits for all workers, and returns each one's `value`."""
        return [value]

    @contextlib.contextmanager
    def in_touch(self, *signals: threading.Event) -> Iterator[None]:
        """While it lasts, a signal set on one worker is set on all, and a loss is noticed."""
        yield

    def agree(self, value: T) -> T:
        """Returns the chief's `value`."""
        return self.gather([value] if self.is_chief else [])[0][0]

    def any(self, flag: bool) -> bool:
        return any(self.gather(flag))

    def once(self, work: Callable[[], T]) -> T:
        """Has the chief do `work` while the others wait, and returns its result."""
        self.gather(None)
        return self.gather([work()] if self.is_chief else [])[0][0]

    def deal(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Does `work` on each item at one worker only, and returns all the results in order."""
        hands = self.gather([work(item) for item in items[self.index :: self.count]])
        return [hands[i % self.count][i // self.count] for i in range(len(items))]


ALONE = Workers()

"""Room for a trace: on Python's stack, and between runs of its garbage collector."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from contextlib import ContextDecorator
from typing import TypeVar

T = TypeVar("T")
# Deep calls, each with nested blocks and expressions, take many Python frames.
FRAMES = 8000
# All that a trace makes lasts until it ends, so the collector has little to do before then.
THRESHOLDS = (600_000, 3, 3)
_WORTH_COLLECTING = 3_000  # soon, while the processor's cache still holds them


class _Room(ContextDecorator):
    """All threads share the limits, so the first in raises them and the last out puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before = 0
        self._thresholds = THRESHOLDS

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = sys.getrecursionlimit()
                sys.setrecursionlimit(max(self._before, FRAMES))
                self._thresholds = gc.get_threshold()
                gc.set_threshold(*THRESHOLDS)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            # A limit that the host has set in the meantime stays.
            if not self._users and sys.getrecursionlimit() == FRAMES:
                sys.setrecursionlimit(self._before)
            if not self._users and gc.get_threshold() == THRESHOLDS:
                gc.set_threshold(*self._thresholds)


room_to_trace = _Room()


def with_room(run: Callable[[], T]) -> T:
    """Run one file's traces."""
    with room_to_trace:
        # The last files' traces are freed while they are young, and apart from the kept trees.
        if gc.get_count()[0] > _WORTH_COLLECTING:
            gc.collect(0)
        return _in_one_block(run)


def _in_one_block(run: Callable[[], T]) -> T:
    return run()


# CPython 3.11 and later map a 16 KB block for frames whenever a call passes the end of the last
# one, and unmap it on return: a sixth of a trace's time. A wide frame gets a block with as much
# to spare as it takes.
_in_one_block.__code__ = _in_one_block.__code__.replace(co_stacksize=2**18)

"""Room on Python's stack for a trace."""

from __future__ import annotations

import sys
import threading
from contextlib import ContextDecorator

# Deep calls, each with nested blocks and expressions, take many Python frames.
FRAMES = 8000


class _DeepRecursion(ContextDecorator):
    """All threads share the limit, so the first in raises it and the last out puts it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = sys.getrecursionlimit()
                sys.setrecursionlimit(max(self._before, FRAMES))
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            # A limit that the host has set in the meantime stays.
            if not self._users and sys.getrecursionlimit() == FRAMES:
                sys.setrecursionlimit(self._before)


deep_recursion = _DeepRecursion()

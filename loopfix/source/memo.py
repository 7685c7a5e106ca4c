"""Keep results while they fit, so that shared work is done once and memory stays bounded."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, Generic, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
_CLEAR_BY_NODE: list[Callable[[], None]] = []


class Memo(Generic[P, T]):
    """`lru_cache`, with a limit on the sum of the results' sizes instead of on their number."""

    def __init__(self, function: Callable[P, T], limit: int, size: Callable[[T], int]) -> None:
        self._function, self._room, self._size = function, limit, size
        self.dropped = 0  # the size of the results that have had to go
        self._results: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, *args: P.args, **_: P.kwargs) -> T:
        try:
            self._results.move_to_end(args)
            return self._results[args]
        except KeyError:
            pass
        result = self._function(*args)  # type: ignore[call-arg]
        with self._lock:
            if args not in self._results:
                self._results[args] = result
                self._room -= self._size(result)
            while self._room < 0 and len(self._results) > 1:
                freed = self._size(self._results.popitem(last=False)[1])
                self._room, self.dropped = self._room + freed, self.dropped + freed
        return result


def memo(limit: int, size: Callable[[Any], int]) -> Callable[[Callable[P, T]], Memo[P, T]]:
    return lambda function: Memo(function, limit, size)


def by_node(function: Callable[P, T]) -> Callable[P, T]:
    """`cache`, for a question about a node. Its answer holds the tree until `forget_nodes`."""
    cached = cache(function)
    _CLEAR_BY_NODE.append(cached.cache_clear)
    return cast(Callable[P, T], cached)


def forget_nodes() -> None:
    for clear in _CLEAR_BY_NODE:
        clear()

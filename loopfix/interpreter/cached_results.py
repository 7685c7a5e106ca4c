"""What functions return whose decorator may remember it. The trace makes it anew each time."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator

from loopfix.facts.context import Activation, Context
from loopfix.facts.terms import Term
from loopfix.facts.values import Decorated, Either, Function, Holder, Items, Plain, Value

_CACHES = re.compile("cache|memo", re.IGNORECASE)


def is_cache(wrapper: Value | None) -> bool:
    if not isinstance(wrapper, Decorated) or wrapper.kind != "unknown":
        return False
    return bool(_CACHES.search(wrapper.site.brief))


class CachedResults:
    def __init__(self) -> None:
        self._running: dict[Activation, None] = {}
        self._results: dict[Function, list[dict[Value, dict[Hashable, Value]]]] = {}

    def follow(self, ctx: Context) -> None:
        """Keep what each call has returned, as soon as it has ended."""
        function = ctx.activation.function
        # A library's helpers are called again and again, under decorators that only wrap.
        if (
            function
            and function.may_be_cached
            and (not ctx.assumed or is_cache(function.decorated))
        ):
            self._running[ctx.activation] = None
        for call in [each for each in self._running if each not in ctx.activation.chain()]:
            del self._running[call]
            assert call.function
            parts = {each: dict(getattr(each, "slots", {})) for each in _made_by(call)}
            self._results.setdefault(call.function, []).append(parts)

    def changed(self, version: Callable[[Hashable], Term]) -> Iterator[Function]:
        """Those that were called several times, and of which a result is no longer as it was."""
        for function, results in self._results.items():
            if len(results) > 1 and any(
                each.slots != slots if isinstance(each, Holder) else version(each).site
                for parts in results
                for each, slots in parts.items()
            ):
                yield function


def _made_by(call: Activation) -> list[Value]:
    """The containers, objects and arrays in a call's result that it has made itself."""
    found, pending = dict[Value, None](), [call.result]
    while pending:
        value = pending.pop()
        if isinstance(value, (Either, Items)):
            pending += value.options if isinstance(value, Either) else value.values
        elif isinstance(value, Plain):
            found.update(dict.fromkeys(e for e in value.sources if isinstance(e, Plain)))
        elif isinstance(value, Holder) and value.serial > call.scope.serial and value not in found:
            found[value] = None
            pending += value.slots.values()
    return list(found)

"""Refuse a repair, qualify one, or choose among several."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from loopfix.core.findings import Fix


class NoFixError(Exception):
    """Why a repair cannot be made."""


def with_risks(fix: Fix, risks: Iterable[str]) -> Fix:
    known = fix.risk.split("; ") if fix.risk else []
    return fix._replace(risk="; ".join(dict.fromkeys([*known, *risks])))


def best(attempts: Iterable[Callable[[], Fix]]) -> Fix:
    """The first safe fix, else the first unsafe one. Raises the first reason if there is none."""
    unsafe, refusal = None, None
    for attempt in attempts:
        try:
            fix = attempt()
        except NoFixError as error:
            refusal = refusal or error
            continue
        if fix.safe:
            return fix
        unsafe = unsafe or fix
    if unsafe:
        return unsafe
    raise refusal or NoFixError("no repair is known for it")

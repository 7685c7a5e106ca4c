"""A program that failed has saved nothing, so a checkpoint holds a mended variable only if the
mended program writes that checkpoint itself."""

from __future__ import annotations

from collections.abc import Iterator
from posixpath import dirname, normpath

from loopfix.facts.terms import CHOICE, LITERAL, NAME, Log, Term, computed_from
from loopfix.proof.claim import Verdict, named
from loopfix.specs.graphs import (
    CHECKPOINT_LOADS,
    CHECKPOINT_SEARCHES,
    FINALIZING_SESSIONS,
    RESTORING_SESSIONS,
)

_JOINERS = {"os.path.join": "/", "Add": ""}


def check(log: Log, savers: list[Term], partial: list[Term]) -> Iterator[Verdict]:
    """`savers` are those that hold the variable, and `partial` those that may."""
    loads = _foreign_loads(log, savers, partial)
    yield from (Verdict(f"the checkpoint of {named(e.site)} may not hold it") for e in loads)


def has_foreign_restore(log: Log) -> bool:
    """Whether a saver may restore what this run has not saved, under names from elsewhere."""
    restores = log.by_head.get(".restore", ())
    may_resume = any(each.ctx and each.ctx.conditions for each in restores)
    savers = dict.fromkeys(each.parts["self"].thing for each in restores)
    return may_resume or any(_foreign_loads(log, [each], []) for each in savers)


def _foreign_loads(log: Log, savers: list[Term], partial: list[Term]) -> list[Term]:
    saves = calls_of(log, savers, ".save")
    # A monitored session with a folder both saves and restores.
    keepers = _with_checkpoint(log, FINALIZING_SESSIONS - RESTORING_SESSIONS)
    others = len(log.by_head.get(".save", ())) - len(saves)
    loads = [*_with_checkpoint(log, RESTORING_SESSIONS), *calls_of(log, partial, ".restore")]
    loads += [each for each in log.script_calls if _callee(each) in CHECKPOINT_LOADS]
    loads += keepers if others or len({each.site for each in keepers}) > 1 else []
    for restore in calls_of(log, savers, ".restore"):
        # A script that resumes where it can finds what an earlier run of its own has saved.
        resumes = bool(restore.ctx and restore.ctx.conditions)
        earlier = [each for each in saves if resumes or each.position < restore.position]
        if others or keepers or not any(_is_read_by(each, restore) for each in earlier):
            loads.append(restore)
    return loads


def _with_checkpoint(log: Log, heads: frozenset[str]) -> list[Term]:
    sessions = (each for head in sorted(heads) for each in log.by_head.get(head, ()))
    return [
        e for e in sessions if any(str(k).startswith(("checkpoint_", "logdir")) for k in e.parts)
    ]


def _callee(call: Term) -> str:
    return call.parts.get("callee", call).head.removeprefix(NAME)


def calls_of(log: Log, savers: list[Term], method: str) -> list[Term]:
    return [each for each in log.by_head.get(method, ()) if each.parts["self"].thing in savers]


def _is_read_by(save: Term, restore: Term) -> bool:
    wanted, written = _path_of(restore), _spelled(_path_of(save))
    sources = list(computed_from([wanted]))
    if any(each.head == CHOICE for each in sources):
        return False
    if search := next((each for each in sources if each.head in CHECKPOINT_SEARCHES), None):
        folder = _spelled(search.parts.get("checkpoint_dir", search))
        return normpath(folder) == normpath(dirname(written))
    return wanted.thing is save or normpath(_spelled(wanted)) == normpath(written)


def _path_of(call: Term) -> Term:
    return call.parts.get("save_path") or call.parts.get(1) or call


def _spelled(path: Term) -> str:
    """Its text, with a stand-in for each piece that is not known. Equal texts are one path."""
    path = path.owner
    if path.role.has_identity:
        return f"<{id(path)}>"
    if path.head.startswith(f"{LITERAL}'"):
        return path.head.removeprefix(LITERAL).strip("'")
    pieces = [_spelled(each) for each in path.parts.values()]
    if path.head in _JOINERS:
        return _JOINERS[path.head].join(pieces)
    return f"<{path.head} {pieces}>".replace("/", "|")

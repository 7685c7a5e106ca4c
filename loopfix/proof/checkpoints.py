"""A program that failed has saved nothing, so a checkpoint holds a mended variable only if the
mended program writes that checkpoint itself."""

from __future__ import annotations

from collections.abc import Iterator
from posixpath import dirname, normpath

from loopfix.facts.terms import CHOICE, LITERAL, Log, Term, computed_from
from loopfix.proof.claim import Verdict, named
from loopfix.specs.graphs import CHECKPOINT_SEARCHES, RESTORING_SESSIONS

_JOINERS = {"os.path.join": "/", "Add": ""}


def check(log: Log, savers: list[Term]) -> Iterator[Verdict]:
    """`savers` are those that hold the variable."""
    saves = calls_of(log, savers, ".save")
    has_others = len(saves) < len(log.by_head.get(".save", ()))
    for restore in calls_of(log, savers, ".restore"):
        # A script that resumes where it can finds what an earlier run of its own has saved.
        resumes = bool(restore.ctx and restore.ctx.conditions)
        earlier = [each for each in saves if resumes or each.position < restore.position]
        if has_others or not any(_is_read_by(each, restore) for each in earlier):
            yield Verdict(f"the checkpoint of {named(restore.site)} may not hold it")
    for session in (each for head in RESTORING_SESSIONS for each in log.by_head.get(head, ())):
        if any(str(option).startswith("checkpoint_") for option in session.parts):
            yield Verdict(f"the checkpoint of {named(session.site)} may not hold it")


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

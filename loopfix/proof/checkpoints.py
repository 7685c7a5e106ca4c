"""A program that failed has saved nothing, so a checkpoint holds a mended variable only if the
mended program writes that checkpoint itself."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.terms import LITERAL, Log, Term, computed_from
from loopfix.proof.claim import Verdict, named
from loopfix.specs.graphs import RESTORING_SESSIONS


def check(log: Log, savers: list[Term]) -> Iterator[Verdict]:
    """`savers` are those that hold the variable."""
    saves = calls_of(log, savers, ".save")
    has_others = len(saves) < len(log.by_head.get(".save", ()))
    for restore in calls_of(log, savers, ".restore"):
        # A script that resumes where it can finds what an earlier run of its own has saved.
        resumes = bool(restore.ctx and restore.ctx.conditions)
        earlier = [each for each in saves if resumes or each.position < restore.position]
        if has_others or not any(_may_share_path(each, restore) for each in earlier):
            yield Verdict(f"the checkpoint of {named(restore.site)} may not hold it")
    for session in (each for head in RESTORING_SESSIONS for each in log.by_head.get(head, ())):
        if any(str(option).startswith("checkpoint_") for option in session.parts):
            yield Verdict(f"the checkpoint of {named(session.site)} may not hold it")


def calls_of(log: Log, savers: list[Term], method: str) -> list[Term]:
    return [each for each in log.by_head.get(method, ()) if each.parts["self"].thing in savers]


def _may_share_path(save: Term, restore: Term) -> bool:
    wanted = list(computed_from([_path_of(restore)]))
    return save in wanted or not _origins(wanted).isdisjoint(
        _origins([*computed_from([_path_of(save)])])
    )


def _path_of(call: Term) -> Term:
    return call.parts.get("save_path") or call.parts.get(1) or call


def _origins(terms: list[Term]) -> set[Term | str]:
    """Each read of a setting is a term of its own, so those go by their text."""
    folders = {
        e.head.strip("='").partition("/")[0] for e in terms if e.head.startswith(f"{LITERAL}'")
    }
    settings = {
        e.site.brief for e in terms if e.site and e.site.node and e.site.form == "attribute"
    }
    return {*(each for each in terms if each.role.has_identity), *folders, *settings}

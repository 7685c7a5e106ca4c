"""Show that two terms give the same value, and pair the objects that they mention."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from loopfix.facts.shared import Shared
from loopfix.facts.terms import (
    CHOICE,
    CLOSURE,
    CONTENTS,
    LITERAL,
    STATE,
    UNBOUND,
    VARIABLE_COUNT,
    Log,
    Role,
    Term,
    computed_from,
)
from loopfix.proof import rewrites
from loopfix.proof.claim import SAFE, Verdict, named, wrong
from loopfix.specs.set_up import SETTINGS

_NOT_READ = Term("not read")
_NEAREST = 40  # how many terms are searched for what to blame


class Pair(NamedTuple):
    old: Term
    new: Term
    is_initial: bool = False  # it is part of a variable's initial value


class Matcher:
    def __init__(self, before: Log, after: Log) -> None:
        self.before = before
        self.after = after
        self.pairs: dict[Pair, None] = {}  # in order, so that the first difference is the same
        self.partner: dict[Term, Term] = {}  # of each old term that is one of a kind
        # The new terms that are accounted for, and whether each was compared itself.
        self.matched: dict[Term, bool] = {}
        # What is given a float in place of the same integer, where that is the fix's intent.
        self.retyped: list[Term] = []
        self.may_retype = False
        self.may_have_fewer = False  # variables, where those of several calls become one
        self._promoted: list[Term] = []  # those that the last attempt was the first to compare

    def match(self, old: Term, new: Term) -> Verdict:
        """Each pair is assumed equal while its parts are compared, so that cycles end."""
        verdict, pending = SAFE, [(Pair(old, new), old)]
        while pending and not verdict.is_wrong:
            pair, user = pending.pop()
            if pair not in self.pairs:
                user = pair.old if pair.old.site else user
                for step in self._step(pair, user):
                    if isinstance(step, Verdict):
                        verdict |= step
                    else:
                        pending.append((step, user))
        return verdict

    def attempt(self, old: Term, new: Term) -> Verdict:
        """`match`, but a pair that surely differs leaves no trace."""
        tables: list[dict[Any, Any]] = [self.pairs, self.partner, self.matched]
        sizes, self._promoted = list(map(len, tables)), []
        verdict = self.match(old, new)
        if verdict.is_wrong:
            self.matched.update(dict.fromkeys(self._promoted, False))
            for table, size in zip(tables, sizes, strict=True):
                while len(table) > size:
                    table.popitem()
        return verdict

    def _step(self, pair: Pair, user: Term) -> Iterator[Pair | Verdict]:
        old, new, is_initial = pair
        self.pairs[pair] = None
        if (old.head == CHOICE) != (new.head == CHOICE):
            yield from _alternatives(pair)
            return
        if (old.head == CONTENTS) != (new.head == CONTENTS) and (bare := _as_variables(pair)):
            yield bare
            return
        if self.may_retype and old.head.startswith(LITERAL) and new.head == f"{old.head}.0":
            self.retyped.append(user)
            return
        # Within one log, what is one of a kind is only like itself.
        partner = old if self.before is self.after else new
        if old.role.has_identity and self.partner.setdefault(old, partner) is not new:
            yield _different(old, new, user)
            return
        is_repeat = self.matched.get(new, False)
        if not is_repeat and new in self.matched:
            self._promoted.append(new)
        self.matched[new] = True
        old_parts, new_parts = old.parts, new.parts
        if old in self.before.variables and new in self.after.variables:
            is_initial = True
            old_parts, new_parts, used = rewrites.aligned(self.before, old, self.after, new)
            self.matched |= {term: False for term in used if term not in self.matched}
        elif old.head != new.head or old.role is not new.role:
            yield _different(old, new, user)
            return
        if old.head in (STATE, CLOSURE):
            keys = [key for key, part in old_parts.items() if key in new_parts and _is_set(part)]
        elif old_parts.keys() == new_parts.keys():
            keys = [key for key in old_parts if key != VARIABLE_COUNT or not self.may_have_fewer]
        else:
            yield _different(old, new, user)
            return
        is_initial &= not old.role.is_ordered
        yield from (Pair(old_parts[key], new_parts[key], is_initial) for key in reversed(keys))
        # Another spelling of a variable may read less. Nothing else may.
        cells = old.reads.keys() & new.reads if old.head != new.head else {*old.reads, *new.reads}
        for cell in sorted(cells, key=str):
            # Only what moves can meet other settings. What serves many calls has the first one's.
            is_later_call = is_repeat and self.may_have_fewer
            if cell not in SETTINGS or not (is_later_call or old.position == new.position):
                was, now = (term.reads.get(cell, _NOT_READ) for term in (old, new))
                yield from self._same_version(cell, was, now, user)

    def _same_version(
        self, cell: Hashable, old: Term, new: Term, user: Term
    ) -> Iterator[Pair | Verdict]:
        if old.role.is_ordered and old in self.partner and self.partner[old] is new:
            return
        if STATE in (old.head, new.head) and not _hold_alike(old, new):
            yield Verdict(f"a list, dict or object may change by another name{_for(user)}")
            return
        if not old.role.is_ordered and old.head == new.head:
            yield Pair(old, new)
            return
        write = _last_write(old) or _last_write(new)
        what = cell.value if isinstance(cell, Shared) else "an array"
        if not write or write.role is Role.OPAQUE:
            yield Verdict(f"{named(write.site if write else None)} may change {what}{_for(user)}")
        else:
            reason = f"{named(write.site)} changes {what}{_for(user)}"
            yield Verdict(reason, is_wrong=not isinstance(cell, Shared))


def operands(term: Term) -> Iterator[Term]:
    for key, part in term.parts.items():
        if part.head in ("list", "tuple", "items", CHOICE):
            yield from operands(part)
        elif key != "next":
            yield part


def _hold_alike(old: Term, new: Term) -> bool:
    """Whether two versions have data of the same kinds in the same places."""
    was, now = ({key: part.head for key, part in each.parts.items()} for each in (old, new))
    return was == now


def _for(user: Term) -> str:
    return f", on which {named(user.site, 'a result')} depends"


def _is_set(term: Term) -> bool:
    return term.head != UNBOUND


def _alternatives(pair: Pair) -> Iterator[Pair]:
    """One value can stand for several, if each of them is the same."""
    old, new, _ = pair
    if old.head == CHOICE:
        options = list(old.parts.values())[1:]
        return (pair._replace(old=option) for option in options if _is_set(option))
    return (pair._replace(new=option) for option in list(new.parts.values())[1:])


def _as_variables(pair: Pair) -> Pair | None:
    """A variable of a graph is read when the graph is run, and so has no version."""
    old, new = pair.old.thing, pair.new.thing
    return pair._replace(old=old, new=new) if old.role is new.role is Role.VARIABLE else None


def _last_write(version: Term) -> Term | None:
    if version.head != CHOICE:
        return version if version.site else None
    options = reversed(list(version.parts.values())[1:])
    return next(filter(None, map(_last_write, options)), None)


def _different(old: Term, new: Term, user: Term) -> Verdict:
    """It is wrong for certain only if no unseen code and no undecided test has a part in it."""
    for term in islice(computed_from([new, old]), _NEAREST):
        if term.role is Role.OPAQUE:
            return Verdict(f"{named(term.site)} may change a value{_for(user)}")
    if any(term.head == CHOICE for term in islice(computed_from([new, old]), _NEAREST)):
        return Verdict(f"{named(user.site, 'a result')} might get another value")
    return wrong(f"{named(user.site, 'a result')} would get another value")

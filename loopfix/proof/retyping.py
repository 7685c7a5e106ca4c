"""A loop variable may start from `0.0` in place of `0` if only float arithmetic ever sees it."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence

from loopfix.facts.conversion import type_of
from loopfix.facts.dtypes import clash_in, is_float
from loopfix.facts.graph import ancestors, tensors_of
from loopfix.facts.marks import RANDOM
from loopfix.facts.queries import const_of, is_number, is_same, leaves
from loopfix.facts.terms import CHOICE, CONTENTS, LITERAL, Log, Term
from loopfix.facts.types import Type
from loopfix.facts.values import UNKNOWN, Const, Tensor, Value, Variable
from loopfix.proof.claim import Claim, Verdict, named
from loopfix.proof.matching import Matcher, operands
from loopfix.specs import lookup, loops
from loopfix.specs.names import under

_ARITHMETIC = frozenset(
    "Add Subtract Multiply Divide add subtract multiply divide maximum minimum".split()
)
# By the first word of their heads: the steps that only show a number, and those that hand it on.
_SHOWS = under("builtins.", "float print") | {"tf.print"}
_PASSES = under(
    "",
    f"""observe carried after part callback .numpy .run .eval Attribute Call Tuple List
    BinaryOperation np.ndarray.tolist builtins.str {CHOICE} {CONTENTS}""",
)
_ROUNDS = under(
    "", "FloorDivide round rint ceil floor floordiv floor_divide sign ones ones_like one_hot"
)
# Beside the ops that always give floats, these make fractions of whole numbers.
_DIVIDES = under("", "Divide divide truediv true_divide divide_no_nan reduce_mean mean norm layer")
_KEEP_ZERO = under("", "Multiply multiply minimum")
_NUMBER = re.compile(rf"{LITERAL}-?\d")
_FLOAT_FORMAT = re.compile(r"[ <>^=+\d,.-]*[efg%]")


def check(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    if not claim.intent.retypes_start:
        return
    users: dict[Term, list[Term]] = {}
    for term in dict.fromkeys(pair.old for pair in matcher.pairs):
        for operand in operands(term):
            users.setdefault(operand, []).append(term)
    for user in matcher.retyped:
        for each in users.get(user, []) if user.head in ("tf.constant", "tf.fill") else [user]:
            if not each.head.startswith("carried ") and each.head not in loops.LOOPS:
                yield Verdict(f"{named(each.site, 'other code')} would get a float too")
    yield from _results(matcher)
    olds, news = (_ops(log) for log in (matcher.before, matcher.after))
    if len(olds) != len(news):
        yield Verdict("the program might build other ops")
    for old, new in zip(olds, news, strict=False):
        if clash_in(new, lookup.gives_float):
            yield Verdict(f"{named(old.site)} would still be given two dtypes")
        # What has an integer from the start value, and would now have a float.
        pairs = zip(old.inputs, new.inputs, strict=False)
        if any(was.dtype == "int32" != now.dtype for was, now in pairs) and not _takes_floats(new):
            yield Verdict(f"{named(old.site)} may need an integer, and would get a float")
    yield from _next_values(matcher)
    yield from _replacements(matcher)


def _next_values(matcher: Matcher) -> Iterator[Verdict]:
    """Each loop must give back a float32 scalar, and one that may well have a fraction."""
    for old, new, _ in matcher.pairs:
        op, links = getattr(new.value, "op", ""), getattr(new.value, "link", ())
        if op not in ("loop_var", "loop_result") or not links:
            continue
        back = links[-1]
        where = named(getattr(back, "site", None), "the body")
        is_computed = getattr(back, "op", "") != "loop_var"
        is_retyped = type_of(old.value or UNKNOWN).dtype != type_of(new.value or UNKNOWN).dtype
        if op == "loop_var" and is_retyped and type_of(back) != Type("float32", ()):
            yield Verdict(f"{where} may not give a float32 scalar")
        elif op == "loop_var" and is_retyped and _is_stuck_at_zero(new.value, back):
            yield Verdict(f"{where} may never leave zero, so the number may be the mistake")
        elif is_computed and type_of(back).dtype == "float32" and _is_whole(back):
            yield Verdict(f"{where} gives whole numbers, so the integer may be meant")


def _is_stuck_at_zero(carried: Value | None, back: Value) -> bool:
    """A product starts from one, and a minimum from something large."""
    if not isinstance(back, Tensor) or back.op not in _KEEP_ZERO or not isinstance(carried, Tensor):
        return False
    start = carried.link[0]
    number = start.args.first() if isinstance(start, Tensor) and start.args else start
    return const_of(number, 0) == 0 and any(is_same(each, carried) for each in back.inputs)


def _replacements(matcher: Matcher) -> Iterator[Verdict]:
    """Where the body only picks a new value, the start may be right: `best = reduce_max(row)`."""
    news = _carried(matcher.after)
    for old, new in zip(_carried(matcher.before), news, strict=False):
        back = new.link[-1]
        if old.dtype == new.dtype or new in ancestors(back, since=new.born):
            continue
        is_own = sum(is_same(each.link[-1], back) for each in news) == 1
        is_computed = isinstance(back, Tensor) and (
            back.op in _ARITHMETIC | _DIVIDES or lookup.gives_float(back.call)
        )
        if not (is_own and is_computed):
            yield Verdict("the body replaces the value, and its new one may be the mistake")


def _carried(log: Log) -> list[Tensor]:
    frames = dict.fromkeys(step.ctx.frame for step in log.steps if step.ctx and step.ctx.frame)
    return [each for frame in frames for each in tensors_of(frame.carried) if len(each.link) > 1]


def _is_whole(result: Value) -> bool:
    pending, seen = [result], {result}
    while pending:
        sources = _whole_if(pending.pop())
        if sources is None:
            return False
        pending += set(sources) - seen
        seen.update(sources)
    return True


def _whole_if(value: Value) -> Sequence[Value] | None:
    """The values that must be whole numbers for it to be one; None if that would not do."""
    if isinstance(value, Const):
        return () if is_number(value) and value.value % 1 == 0 else None
    if not isinstance(value, Tensor):
        return None
    if value.op == "loop_var":
        return value.link[:1] or None
    if value.op in ("cond", "argument"):
        return value.link or None
    if value.op == "element" and value.frame and value.frame.condition:
        return [value.frame.condition]
    if value.op == "cast":
        return [each for each in value.inputs if "float" in (each.dtype or "")]
    if value.op == "constant" and value.args:
        return [value.args.first()]
    if not is_float(value.dtype or "float32") or value.op in _ROUNDS or _is_converted(value):
        return ()
    if value.op in _DIVIDES or lookup.gives_float(value.call):
        return None
    return value.must_agree or value.inputs or None


def _is_converted(op: Tensor) -> bool:
    """Whether it is given no float, and is a float only because it is told to be, as a mask is."""
    if not op.args or not op.args.get("dtype") or RANDOM in op.marks or "placeholder" in op.op:
        return False
    given = (
        leaf for name, value in op.args.bound().items() if name != "dtype" for leaf in leaves(value)
    )
    return not isinstance(op, Variable) and not any(is_float(type_of(e).dtype or "") for e in given)


def _results(matcher: Matcher) -> Iterator[Verdict]:
    """What the loop gives was written to be an integer, so all its uses must suit a float."""
    holding = {
        old: True
        for old, new, _ in matcher.pairs
        if isinstance(old.value, Tensor) and old.value.dtype != getattr(new.value, "dtype", None)
    }

    def holds(term: Term) -> bool:
        if term not in holding:
            holding[term] = False  # so that a cycle ends
            is_other = isinstance(term.value, Tensor) and term.head != "argument"
            if not is_other and term.head.partition(" ")[0] not in _SHOWS:
                holding[term] = any(map(holds, term.parts.values()))
        return holding[term]

    for term in dict.fromkeys([*matcher.before.steps, *(pair.old for pair in matcher.pairs)]):
        places = [place for place, part in term.parts.items() if holds(part)]
        if term.site and places and not _suits_floats(term, places):
            yield Verdict(f"{named(term.site)} may need an integer, and would get a float")


def _suits_floats(term: Term, places: list[Hashable]) -> bool:
    kind, *words = term.head.split() or [""]
    if kind == "FormattedString":
        return all(_FLOAT_FORMAT.fullmatch(word[1:]) for word in words if word.startswith(":"))
    if kind.removeprefix("tf.") in _ARITHMETIC:
        return all(_is_numeric(part) for place, part in term.parts.items() if place not in places)
    if kind == "argument":  # a second part is an `input_signature`
        return len(term.parts) == 1
    if kind == "result":  # what a dataset or Keras does with it is not followed
        ctx = term.ctx
        return bool(ctx and (ctx.frame or not ctx.traced or ctx.traced.kind == "function"))
    if kind == "builtins.round":
        return places == [next(iter(term.parts))]
    return kind in _SHOWS or kind in _PASSES


def _is_numeric(term: Term) -> bool:
    """A text, a list or a date takes only whole numbers."""
    value = term.thing.value or UNKNOWN
    is_typed = isinstance(value, Tensor) or is_number(value) or bool(type_of(value).dtype)
    return is_typed or bool(_NUMBER.match(term.head))


def _ops(log: Log) -> list[Tensor]:
    return [step.value for step in log.steps if isinstance(step.value, Tensor)]


def _takes_floats(op: Tensor) -> bool:
    """Whether it is plain arithmetic, on float32 tensors and Python's numbers alone."""
    dtypes = {type_of(each).dtype for each in op.must_agree if not is_number(each)}
    return op.op in _ARITHMETIC and dtypes == {"float32"}

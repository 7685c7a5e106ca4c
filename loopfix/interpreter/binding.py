"""How the arguments of a call meet a function's parameters."""

from __future__ import annotations

import libcst as cst

from loopfix.facts.arguments import Arguments
from loopfix.facts.queries import is_none
from loopfix.facts.values import UNKNOWN, Function, Map, Parameter, Seq, Signature, Value
from loopfix.source import nodes
from loopfix.source.document import TUPLE_PARAMETER_MARK


def signature_of(node: nodes.Callable) -> Signature:
    params = node.params
    star = params.star_arg.name if isinstance(params.star_arg, cst.Param) else None
    return Signature(
        tuple(param.name.value for param in nodes.positional_parameters(node)),
        tuple(param.name.value for param in params.kwonly_params),
        star.value if star else "",
        params.star_kwarg.name.value if params.star_kwarg else "",
    )


def bind(function: Function, args: Arguments, born: int) -> dict[str, Value]:
    """Parameter values. What does not fit is unknown."""
    names, keyword_only, star, double_star = function.signature
    keywords = dict(args.keywords)
    bound: dict[str, Value] = {}
    for index, name in enumerate([*names, *keyword_only]):
        by_position = index < len(names)
        if by_position and index < len(args.positional):
            bound[name] = args.positional[index]
        elif name in keywords:
            bound[name] = keywords.pop(name)
        elif args.more_keywords or (by_position and args.more_positional):
            bound[name] = Parameter()
        else:
            bound[name] = function.defaults.get(name, UNKNOWN)
        if TUPLE_PARAMETER_MARK in name:
            bound.update(dict.fromkeys(name.split(TUPLE_PARAMETER_MARK), UNKNOWN))
    if star:
        rest = args.positional[len(names) :] + (args.unplaced or [UNKNOWN] * args.more_positional)
        bound[star] = Seq("tuple", rest, born, not args.more_positional)
    if double_star:
        extra = bound[double_star] = Map(born)
        extra.slots.update(keywords.items())
        if args.more_keywords:
            extra.slots[UNKNOWN] = UNKNOWN
    return bound


def fits(function: Function, args: Arguments) -> bool:
    """False if Python would surely refuse the call."""
    names, keyword_only, star, double_star = function.signature
    if len(args.positional) > len(names) and not star:
        return False
    if not double_star and args.keywords.keys() - {*names, *keyword_only}:
        return False
    missing = {*names[len(args.positional) :], *keyword_only} - {*args.keywords, *function.defaults}
    return not missing or args.more_positional or args.more_keywords


def positional_range(function: Function, given: set[str]) -> tuple[int, int | None]:
    """The least and most positional arguments that it takes beside the keywords `given`."""
    names = function.signature.positional
    free = names[: min((names.index(name) for name in given if name in names), default=None)]
    least = sum(name not in function.defaults for name in free)
    return least, None if function.signature.star else len(free)


def argument_for(function: Function, args: Arguments, name: str) -> Value | None:
    """What a call passes for a parameter, unless that is nothing or None."""
    names = function.signature.positional
    by_position = dict(zip(names, args.positional, strict=False))
    given = by_position.get(name) or args.keywords.get(name)
    return None if is_none(given) else given

"""LF108: the dtype of a loop variable, a bound or a mapped result does not fit."""

from __future__ import annotations

from loopfix.checks.contract import (
    LoopVariable,
    handed_on,
    inside,
    is_checked,
    sound_loops,
    variables_of,
)
from loopfix.checks.loop_functions import signature_wanted
from loopfix.checks.reporting import Reporter, chain, is_unconditional
from loopfix.facts.conversion import is_numpy, kind_of, type_of
from loopfix.facts.dtypes import Clash, Typed, alike_sources, clash_in, differ, is_float, sure_dtype
from loopfix.facts.events import Mapped
from loopfix.facts.graph import ancestors, walk
from loopfix.facts.nests import paired
from loopfix.facts.queries import is_number, is_same, is_tensor
from loopfix.facts.repairs import (
    Alternatives,
    Mistake,
    Visit,
    WideArguments,
    WrongOperand,
    WrongResult,
    WrongStart,
)
from loopfix.facts.values import Tensor, Value
from loopfix.specs import lookup

_NOTE = "A loop variable keeps its dtype. Python's `0` starts it as int32, and `0.0` as float32."


def check(reporter: Reporter) -> None:
    variables = [each for loop in sound_loops(reporter) for each in variables_of(loop)]
    if not reporter.trace.dialect.promotes_dtypes:
        ops = (op for op in reporter.trace.ops if op.must_agree and _is_of_loop(reporter, op))
        clashes = [(op, clash) for op in ops if (clash := clash_in(op, lookup.gives_float))]
        # A wrong start shows best where the variable is updated, and explains the other clashes.
        for op, clash in sorted(
            clashes, key=lambda each: not _updated_by(each[0], each[1], variables)
        ):
            _report_clash(reporter, op, clash, variables)
    for variable in variables:
        _check_variable(reporter, variable)
    for mapped in reporter.events(Mapped):
        if is_checked(mapped.frame) and mapped.frame not in reporter.broken:
            _check_mapped(reporter, mapped)


def _is_of_loop(reporter: Reporter, op: Tensor) -> bool:
    """Whether it computes with what a loop carries, or with the count that it has kept."""
    loops = op.ctx.loop_frames()
    if not any(loop.varies in op.marks for loop in loops):
        loops = [each.result_of for each in op.inputs if each.result_of and each.result_of.is_loop]
    if not loops or loops[0] in reporter.misfed or not is_unconditional(op.ctx):
        return False
    # An eager loop may change its dtypes, but its first pass computes with those of the start.
    is_first_pass = loops[0] is op.ctx.frame and not op.ctx.conditions_since(loops[0].ctx)
    return is_checked(loops[0]) or (is_first_pass and loops[0].mode == "eager")


def _check_variable(reporter: Reporter, variable: LoopVariable) -> None:
    back, before = variable.back, variable.given.dtype
    after = sure_dtype(back, lookup.gives_float) if kind_of(back) == "tensor" else None
    if not before or not after or not differ(before, after):
        return
    frame = variable.loop.frame
    if frame.mode == "eager" and not is_tensor(back):
        return
    start = WrongStart(variable.loop, variable.position, variable.start, after, variable.path)
    handed = Visit(handed_on(variable.loop, variable.position), frame.ctx)
    cast = WrongResult(variable.loop, variable.position, handed, before, variable.path)
    # A cast of a float to an integer would lose its fraction.
    keeps_value = is_float(before) or not is_float(after)
    options: list[Mistake] = [cast] if keeps_value else []
    options += [start] if is_float(after) or not is_float(before) else []
    is_mended = "bool" not in (before, after) and "string" not in (before, after)
    _report(reporter, variable, f"comes back as {after}", options if is_mended else [])


def _report(
    reporter: Reporter,
    variable: LoopVariable,
    event: str,
    options: list[Mistake],
    op: Tensor | None = None,
) -> None:
    if variable.given in reporter.broken:
        return
    reporter.broken.add(variable.given)
    reporter.report(
        "LF108",
        "error",
        op.site if op else variable.update,
        f"{variable.subject} enters the loop as {variable.given.dtype} and {event}",
        ctx=op.ctx if op else inside(variable.loop.frame),
        label="the dtypes differ here",
        related=variable.related(),
        note=_NOTE,
        advice="Start it with the dtype that the loop computes in, or `tf.cast` the new value.",
        mistake=Alternatives(tuple(options)) if options else None,
    )


def _source(operand: Value, variables: list[LoopVariable]) -> LoopVariable | None:
    """The loop variable from which an operand has its dtype."""
    while isinstance(operand, Tensor):
        if found := next((each for each in variables if is_same(each.given, operand)), None):
            return found
        alike = [each for each in operand.inputs if each.dtype == operand.dtype]
        if operand.op == "cast" or len({each.born for each in alike}) != 1:
            break
        operand = alike[0]
    return None


def _report_clash(
    reporter: Reporter, op: Tensor, clash: Clash, variables: list[LoopVariable]
) -> None:
    casts: list[Mistake] = [
        WrongOperand(Visit(op.site, op.ctx), op.must_agree.index(operand), dtype)
        for operand, dtype in _casts(clash, of_numbers=op.op.startswith("where"))
    ]
    casts[:0] = narrowed = _narrowed_arguments(op, clash)
    if found := _updated_by(op, clash, variables):
        variable, own, other = found
        # What it accumulates decides its dtype, unless that would lose a fraction.
        loop, position, path, *_ = variable
        start = WrongStart(loop, position, variable.start, other.dtype, path)
        is_numeric = "int" in other.dtype or is_float(other.dtype)
        options = [start] * (is_numeric and (is_float(other.dtype) or not is_float(own.dtype)))
        # Between integers, the cast is the smaller change. NumPy's 64 bits are seldom a choice.
        is_start_first = is_float(other.dtype) and not (is_numpy(other.value) or narrowed)
        # Data that is stored with 64 bits may not fit in 32.
        is_start_first |= other.dtype == "int64" and getattr(other.value, "op", "") == "element"
        ordered = [*options, *casts] if is_start_first else [*casts, *options]
        _report(reporter, variable, f"meets {other.dtype}", ordered, op)
        return
    sources = [_source(each.value, variables) for each in clash]
    # If one comes back with another dtype, that is the cause.
    for variable in filter(None, sources):
        _check_variable(reporter, variable)
    follows = any(each.result_of and reporter.has_broken(each.result_of) for each in op.inputs)
    if follows or any(each and each.given in reporter.broken for each in sources):
        return
    first, second = (_named(each.value, each.dtype, variables) for each in clash)
    reporter.report(
        "LF108",
        "error",
        op.site,
        f"this op is given {first} and {second}",
        ctx=op.ctx,
        label="the dtypes differ here",
        related=chain(op.ctx),
        note="TensorFlow converts no tensor to another dtype by itself.",
        advice="`tf.cast` one to the dtype of the other.",
        mistake=Alternatives(tuple(casts)) if casts else None,
    )


def _updated_by(
    op: Tensor, clash: Clash, variables: list[LoopVariable]
) -> tuple[LoopVariable, Typed, Typed] | None:
    """The variable that gives one operand its dtype, and whose next value needs the op."""
    for own, other in (clash, clash[::-1]):
        variable = _source(own.value, variables)
        if variable and op in ancestors(variable.back, since=variable.given.born):
            return variable, own, other
    return None


def _narrowed_arguments(op: Tensor, clash: Clash) -> list[Mistake]:
    """NumPy's float64 spreads to all that is computed from it, so it is cast where it comes in."""
    traced, dtypes = op.ctx.traced, {each.dtype: each.value for each in clash}
    if not traced or traced.kind != "function" or dtypes.keys() != {"float32", "float64"}:
        return []
    entry = next((e for e in op.ctx.activation.chain() if e.caller is traced.ctx.activation), None)
    if not entry or not entry.function:
        return []
    sources = walk(dtypes["float64"], alike_sources)
    given = zip(entry.function.signature.positional, entry.given, strict=False)
    names = tuple(name for name, each in given if each in sources and not _has_own_dtype(each))
    return [WideArguments(Visit(entry.function.site, op.ctx), names)] if names else []


def _has_own_dtype(argument: Value) -> bool:
    """Whether its caller has spelled one out."""
    made = next(iter(getattr(argument, "link", ())), None)
    return isinstance(made, Tensor) and bool(made.args and made.args.get("dtype"))


def _casts(clash: Clash, *, of_numbers: bool) -> list[tuple[Value, str]]:
    """The casts of a tensor that lose no fraction, first those of an integer to a float."""
    numbers = [each for each in clash if "int" in each.dtype or "float" in each.dtype]
    pairs = [
        (own, other)
        for own, other in (clash, clash[::-1])
        if other in numbers and (own in numbers or own.dtype == "bool")
    ]
    found = [
        (own, other)
        for own, other in pairs
        if (of_numbers or not is_number(own.value))
        and (is_float(other.dtype) or not is_float(own.dtype))
    ]
    found.sort(key=lambda e: (not is_number(e[0].value), e[1].dtype not in ("float32", "int32")))
    return [(own.value, other.dtype) for own, other in found]


def _named(operand: Value, dtype: str, variables: list[LoopVariable]) -> str:
    variable = next((each for each in variables if is_same(each.given, operand)), None)
    return f"{dtype} ({variable.subject})" if variable else dtype


def _check_mapped(reporter: Reporter, mapped: Mapped) -> None:
    for _, expected, result in paired(mapped.expected, mapped.result):
        before, after = type_of(expected).dtype, sure_dtype(result, lookup.gives_float)
        if (
            differ(before, after)
            and is_tensor(expected)
            and isinstance(result, Tensor)
            and is_tensor(result)
        ):
            source = "its signature says" if mapped.is_declared else "its elements are"
            reporter.report(
                "LF108",
                "error",
                mapped.site,
                f"the function of this `map_fn` returns {after}, but {source} {before}",
                ctx=mapped.ctx,
                related=[*chain(inside(mapped.frame)), (result.site, f"this gives {after}")],
                note="With no output signature, the results must be like the elements.",
                advice="Give the dtype of the results as its output signature.",
                mistake=signature_wanted(reporter, mapped),
            )

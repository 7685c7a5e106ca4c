"""TensorFlow's loops and branches: each opens a frame and calls back into the program."""

from __future__ import annotations

from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

from loopfix.analysis import api, attributes, calls, containers, frames, tensors
from loopfix.analysis.arguments import Arguments, positional_range
from loopfix.analysis.context import Frame
from loopfix.analysis.events import Mismatch
from loopfix.analysis.heap import join
from loopfix.analysis.models import functions, scopes
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    UNKNOWN,
    Const,
    Function,
    Handle,
    Map,
    Partial,
    Seq,
    Symbol,
    Tensor,
    Value,
    const_of,
    exact_items,
    is_none,
    is_tensor,
    options_of,
    tensors_in,
)
from loopfix.source.chunk import Site

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model


def _while_loop(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    loop_vars = args.get("loop_vars") or UNKNOWN
    initial = exact_items(loop_vars)
    tensors.use(t, [loop_vars], args.site)

    def body(frame: Frame) -> Value:
        frame.relaxes_shapes = not is_none(args.get("shape_invariants"))
        items = containers.items_of(t, loop_vars if isinstance(loop_vars, Seq) else UNKNOWN)
        frame.carried = [frames.carry(t, frame, value) for value in items.values]
        if frame.relaxes_shapes:
            _relax(frame.carried, exact_items(args.get("shape_invariants")) or ())
        result: Value = UNKNOWN
        for part in ("cond", "body"):
            callee = args.get(part) or UNKNOWN
            frame.bodies = []
            result = calls.call_back(t, callee, _loop_arguments(t, frame, callee, items.exact))
        if initial is not None:
            _check_contract(t, frame, args, len(initial), result)
        return result

    frame = frames.trace(t, symbol.name, args.site, body, args)
    if initial is None or len(initial) == 1:
        # One loop variable comes back bare or in a list, depending on the version.
        return frames.leave(t, frame, UNKNOWN)
    return frames.leave(t, frame, loop_vars, same_shape=not frame.relaxes_shapes)


def _relax(carried: list[Value], invariants: tuple[Value, ...]) -> None:
    """In the body, a loop variable has the shape of its invariant."""
    for value, invariant in zip_longest(carried, invariants[: len(carried)]):
        for tensor in tensors_in(value):
            is_given = tensor is value and isinstance(invariant, Seq)
            tensor.shape = tensors.shape_given(invariant) if is_given else None


def _loop_arguments(t: Tracer, frame: Frame, callee: Value, exact: bool) -> Arguments:
    arity = _arity(callee)
    if exact and (not arity or _accepts(arity, len(frame.carried))):
        return Arguments(frame.site, list(frame.carried))
    values = [frames.carry(t, frame, UNKNOWN) for _ in range(arity[0] if arity else 0)]
    rest = [frames.carry(t, frame, UNKNOWN)]
    return Arguments(frame.site, values, more_positional=True, unplaced=rest)


def _arity(callee: Value) -> tuple[int, int | None] | None:
    taken, keywords = 0, set[str]()
    while isinstance(callee, Partial):
        taken += len(callee.positional)
        keywords |= set(callee.keywords)
        callee = callee.callee
    if not isinstance(callee, Function):
        return None
    least, most = positional_range(callee, keywords)
    return max(least - taken, 0), None if most is None else most - taken


def _accepts(arity: tuple[int, int | None], count: int) -> bool:
    return arity[0] <= count and (arity[1] is None or count <= arity[1])


def _check_contract(t: Tracer, frame: Frame, args: Arguments, count: int, result: Value) -> None:
    def report(part: str, found: object, site: Site | None = None) -> None:
        written = args.node(part)
        site = site or (args.site.at(written.value) if written else args.site)
        callee = args.get(part)
        while isinstance(callee, Partial):
            callee = callee.callee
        header = Site(callee.chunk, callee.node.params) if isinstance(callee, Function) else None
        t.emit(Mismatch(site, frame.ctx, frame.mode, frame, part, str(found), count, header))

    for part in ("body", "cond"):
        arity = _arity(args.get(part) or UNKNOWN)
        if arity and not _accepts(arity, count):
            return report(part, arity[0] if count < arity[0] else arity[1])
    invariants = exact_items(args.get("shape_invariants"))
    if invariants is not None and len(invariants) != count and count > 1 and frame.mode != "eager":
        return report("shape_invariants", len(invariants))
    returned = exact_items(result)
    # A lone loop variable may be a structure of its own, returned with or without a list.
    is_flat = count > 1 or (count == 1 and is_tensor(frame.carried[0]))
    length = len(returned) if returned is not None else 1 if is_tensor(result) else None
    if is_none(result):
        length = 0
    if is_flat and length is not None and length != count and len(frame.bodies) == 1:
        return report("return", length or "nothing", frame.bodies[0].returns[0][0])
    backs = exact_items(result) or [result]
    for position, (given, back) in enumerate(
        zip(frame.carried, backs, strict=True) if len(backs) == count else ()
    ):
        frames.check_growth(t, frame, position, given, back)
    return None


def _element_loop(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    elements = args.get("elems") or UNKNOWN
    tensors.use(t, [elements, args.get("initializer") or NONE], args.site)
    converts = None if symbol.name.endswith("map_fn") and not t.dialect.only_tf1 else False

    def body(frame: Frame) -> Value:
        given = [frames.element(t, frame, elements)]
        if api.ELEMENT_LOOPS[symbol.name]:
            start = args.get("initializer")
            accumulator = frames.element(t, frame, elements)
            given.insert(
                0, frames.carry(t, frame, start) if start and not is_none(start) else accumulator
            )
        result = calls.call_back(t, args.get("fn"), Arguments(args.site, given), converts)
        if len(given) > 1:
            frames.check_growth(t, frame, 0, given[0], result)
        return result

    def run() -> Value:
        frame = frames.trace(t, symbol.name, args.site, body, args)
        return frames.leave(t, frame, frame.result)

    if symbol.name == "tf.vectorized_map" and t.mode == "eager":
        return functions.trace(t, "vectorized_map", args.site, run)
    return run()


def _cell_loop(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    parameters, scope_name = api.CELL_LOOPS[symbol.name]
    tensors.use(t, [args.get("inputs") or NONE], args.site)
    callback = args.get("loop_fn") if symbol.name.endswith("raw_rnn") else None
    if callback:  # it is called once before the loop, to make the first state
        time = tensors.fed(t, "time", args.site, "tensor")
        calls.call_back(t, callback, Arguments(args.site, [time, NONE, NONE, NONE]))

    def run(cell: Value) -> Frame:
        def body(frame: Frame) -> Value:
            inputs = frames.carry(t, frame, UNKNOWN)
            if isinstance(inputs, Tensor) and is_tensor(args.get("inputs")):
                inputs.kind = "tensor"
            state = frames.carry(t, frame, UNKNOWN)
            result = _step(t, cell, [inputs, state], frame, "decoder" in parameters)
            if callback:
                given = [frames.carry(t, frame, Const(0)) for _ in range(2)]
                given += [frames.carry(t, frame, Const(0)), frames.carry(t, frame, UNKNOWN)]
                for value in given[1:3]:
                    if isinstance(value, Tensor):
                        value.kind, value.dtype, value.shape = "nest", None, None
                later = calls.call_back(t, callback, Arguments(args.site, given))
                return Seq("tuple", [result, later], t.tick())
            return result

        with t.within(scopes.entered(t, t.ctx, args.get("scope"), Const(scope_name), NONE)):
            return frames.trace(t, symbol.name, args.site, body, args)

    last = [run(args.get(parameter) or UNKNOWN) for parameter in parameters][-1]
    return frames.leave(t, last, UNKNOWN)


def _step(t: Tracer, cell: Value, given: list[Value], frame: Frame, is_decoder: bool) -> Value:
    if is_decoder and not isinstance(cell, Handle):
        cell = attributes.get(t, cell, "step", frame.site)
        given = [frames.carry(t, frame, Const(0)), *given]
    return calls.call_back(t, cell, Arguments(frame.site, given))


def _keras_rnn(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    step = args.get("step_function")
    # Keras calls the step once outside the loop, to learn its output's shape.
    first = [tensors.fed(t, "first_step", args.site) for _ in range(2)]
    result = calls.call_back(t, step, Arguments(args.site, list[Value](first)))
    if const_of(args.get("unroll")):
        return tensors.make(t, "rnn", args.site, [result], kind="nest")

    def body(frame: Frame) -> Value:
        given = [frames.carry(t, frame, UNKNOWN) for _ in range(2)]
        return calls.call_back(t, step, Arguments(args.site, given))

    return frames.leave(t, frames.trace(t, symbol.name, args.site, body, args), UNKNOWN)


def _static_rnn(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    given: list[Value] = [tensors.fed(t, "step", args.site) for _ in range(2)]
    with t.within(scopes.entered(t, t.ctx, args.keywords.get("scope"), Const("rnn"), NONE)):
        result = calls.call_back(t, args.get("cell"), Arguments(args.site, given))
    return tensors.make(t, "rnn", args.site, [result], kind="nest")


def _branches_of(args: Arguments, name: str) -> list[Value]:
    if name == "tf.cond":
        named = [args.get("true_fn"), args.get("false_fn")]
        return [fn for fn in [*named, args.keywords.get("fn1"), args.keywords.get("fn2")] if fn]
    table = args.get("pred_fn_pairs" if name == "tf.case" else "branch_fns")
    rows = list(table.slots.values()) if isinstance(table, Map) else exact_items(table) or []
    found = [(exact_items(row) or [row])[-1] for row in rows]
    default = args.get("default")
    return [*found, *([default] if default and not is_none(default) else [])]


def _branch(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    tensors.use(t, [args.first()], args.site)
    branches = _branches_of(args, symbol.name)

    def call(branch: Value, _: Frame | None = None) -> Value:
        return calls.call_back(t, branch, Arguments(args.site))

    if not t.builds_graph:
        options = [partial(call, branch) for branch in branches]
        return t.choose(options, t.ctx.under("test", args.site))
    results = []
    for branch in branches:
        frame = frames.trace(t, symbol.name, args.site, partial(call, branch), args, is_loop=False)
        results.append(frames.leave(t, frame, frame.result))
    if results and all(map(is_tensor, results)):
        return tensors.make(t, "cond", args.site, results, dtype=tensors.result_dtype(results))
    tuples = {len(exact_items(result) or ()) for result in results}
    return (
        join(results)
        if len(tuples) == 1 and min(tuples) > 1
        else tensors.make(t, "cond", args.site, results, kind="nest")
    )


def _python_op(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    for callee in options_of(args.first()):
        while isinstance(callee, Partial):
            callee = callee.callee
        if isinstance(callee, Function):
            t.runs_eagerly.add(callee.node)
            t.entered_items.add(callee.chunk.start)
    result = tensors.fed(t, "py_function", args.site)
    return tensors.make(t, "py_function", args.site, [result, *args.values()[1:]], kind="nest")


def _set_loop_options(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if t.ctx.frame and ("shape_invariants" in args.keywords or len(args.positional) > 3):
        t.ctx.frame.relaxes_shapes = True
    return NONE


MODELS: dict[str, Model] = {
    "tf.while_loop": _while_loop,
    "keras.backend.rnn": _keras_rnn,
    "tf.nn.static_rnn": _static_rnn,
    "tf.autograph.experimental.set_loop_options": _set_loop_options,
    **dict.fromkeys(api.ELEMENT_LOOPS, _element_loop),
    **dict.fromkeys(api.CELL_LOOPS, _cell_loop),
    **dict.fromkeys(api.BRANCHES, _branch),
    **dict.fromkeys(api.PYTHON_OPS, _python_op),
}

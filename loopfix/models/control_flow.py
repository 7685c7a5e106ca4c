"""TensorFlow's and Keras's loops: each opens a frame and calls back into the program."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Frame
from loopfix.facts.conversion import kind_of, type_of
from loopfix.facts.events import Callback, LoopInput, LoopTraced, Mapped, StepReturned
from loopfix.facts.nests import difference
from loopfix.facts.queries import (
    const_of,
    exact_items,
    is_none,
    is_tensor,
    leaves,
    options_of,
    tensors_in,
    unwrapped,
)
from loopfix.facts.terms import Role
from loopfix.facts.types import Type
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Const,
    Handle,
    Map,
    Partial,
    Seq,
    Symbol,
    Tensor,
    TensorKind,
    Value,
)
from loopfix.interpreter import containers, havoc
from loopfix.models import (
    callbacks,
    frames,
    functions,
    keras_inputs,
    python_uses,
    structures,
    tensors,
)
from loopfix.models.tracer import Model, Tracer
from loopfix.specs import loops

_DECORATED = "decorated"  # a keyword that marks the call of a function under `@tf.py_function`


def _while_loop(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    loop_vars = args.get("loop_vars") or UNKNOWN
    is_bare = symbol.name.startswith("keras") and kind_of(loop_vars) == "tensor"
    listed = Seq("tuple", [loop_vars], t.tick()) if is_bare else loop_vars
    initial = exact_items(listed)
    _note_inputs(t, symbol, args, loop_vars)
    for part in ("cond", "body"):
        callbacks.note_given(t, symbol.name, args, part, args.get(part), None)
    known = {p: each for p in ("cond", "body") if (each := callbacks.described(args.get(p)))}

    def body(frame: Frame) -> Value:
        items = containers.items_of(t, listed if isinstance(listed, Seq) else UNKNOWN)
        frame.carried = [frames.carry(t, frame, value) for value in items.values]
        frame.may_end_early = not is_none(args.get("maximum_iterations"))
        if not is_none(invariants := args.get("shape_invariants")):
            frames.relax(Seq("list", frame.carried, 0), invariants)

        def call(part: str) -> Value:
            frame.bodies = []
            given = _loop_arguments(t, frame, known.get(part), items.exact)
            return t.call_back(args.get(part), given)

        test = frame.condition = call("cond")
        frame.test = test.term
        t.notes.observe(test, "result")
        result = call("body")
        for carried, final in zip(frame.carried, exact_items(result) or [result], strict=False):
            frames.note_next(t, carried, final)
        if initial is not None:
            names = list(known["body"].names) if "body" in known else []
            t.emit(
                LoopTraced(args.site, frame.ctx, t.mode, frame, frame.carried, result, names, known)
            )
        return result

    frame = frames.trace(t, symbol.name, args.site, body, args)
    if initial is None or len(frame.carried) != len(initial):
        return frames.leave(t, frame, UNKNOWN)
    if len(initial) == 1 and not is_bare and symbol.name == "tf.while_loop":
        # One loop variable comes back bare or in a list, depending on the version.
        lone = frames.leave(t, frame, frame.carried[0] if is_tensor(frame.carried[0]) else UNKNOWN)
        return lone.changed(kind="nest")
    assert isinstance(listed, Seq)
    results = frame.carried[0] if is_bare else listed.like(frame.carried, t.tick())
    frame.returned = frames.leave(t, frame, results, frames.as_declared)
    return frame.returned


def _note_inputs(t: Tracer, symbol: Symbol, args: Arguments, *values: Value) -> None:
    tensors.use(t, values, args.site)
    if symbol.name.startswith("tf."):
        keras_inputs.note_looped_over(t, symbol.name, Seq("tuple", values, 0), args.site)


def _loop_arguments(t: Tracer, frame: Frame, callback: Callback | None, exact: bool) -> Arguments:
    if exact and (not callback or callback.accepts(len(frame.carried))):
        return Arguments(frame.site, _handed(t, frame))
    values = [frames.carry(t, frame, UNKNOWN) for _ in range(callback.least if callback else 0)]
    rest = [frames.carry(t, frame, UNKNOWN)]
    return Arguments(frame.site, values, more_positional=True, unplaced=rest)


def _handed(t: Tracer, frame: Frame) -> list[Value]:
    return [frames.repacked(t, each) for each in frame.carried]


def note_step(t: Tracer, frame: Frame, function: Value | None, place: int, back: Value) -> None:
    """For a loop with one variable, which its function takes as the argument at `place`."""
    callback, carried = callbacks.described(function), frame.carried[0]
    frames.note_next(t, carried, back)
    if callback and not callback.accepts(2):
        return
    names = list(callback.names[place : place + 1]) if callback else []
    came_back = Seq("tuple", [back], t.tick())
    known = {"step": callback} if callback else {}
    t.emit(LoopTraced(frame.site, frame.ctx, t.mode, frame, [carried], came_back, names, known))


def note_pair(t: Tracer, frame: Frame, result: Value, state_count: int | None = None) -> None:
    returns = frame.bodies[-1].returns if frame.bodies else []
    if len(returns) == 1:
        t.emit(StepReturned(returns[0][0], t.ctx, t.mode, frame, result, state_count))


def _fori_loop(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    start, function = args.get("init_val") or UNKNOWN, args.get("body_fun")
    _note_inputs(t, symbol, args, start)
    callbacks.note_given(t, symbol.name, args, "body_fun", function, 2, [UNKNOWN, start])
    python_uses.note_size(t, args.get("upper") or UNKNOWN, args.site, args.where("upper"))

    def body(frame: Frame) -> Value:
        index = frames.carry(t, frame, args.get("lower") or UNKNOWN)
        assert isinstance(index, (Tensor, Seq, Map))
        if isinstance(index, Tensor):
            index.op, index.kind = "element", "tensor"
        frame.carried = [frames.carry(t, frame, start)]
        result = t.call_back(function, Arguments(args.site, [index, *_handed(t, frame)]))
        note_step(t, frame, function, 1, result)
        return result

    frame = frames.trace(t, symbol.name, args.site, body, args)
    return frames.leave(t, frame, next(iter(frame.carried), UNKNOWN), frames.as_declared)


def _element_loop(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    name, loop = symbol.name, loops.ELEMENT_LOOPS[symbol.name]
    function, elements = args.get(loop.function), args.get(loop.elements) or UNKNOWN
    start = args.get(loop.start) if loop.start else None
    _note_inputs(t, symbol, args, elements, start or NONE)
    handed = [elements if is_none(start) else start or UNKNOWN] * bool(loop.start) + [elements]
    callbacks.note_given(t, name, args, loop.function, function, len(handed), handed)
    if name.endswith("scan") and t.ctx.traced and is_tensor(elements):
        t.emit(LoopInput(args.site, t.ctx, t.mode, name, elements))
    converts = None if loop.converts and not t.dialect.only_tf1 else False

    def body(frame: Frame) -> Value:
        given = [NONE if is_none(elements) else frames.element(t, frame, elements)]
        if loop.start:
            first = frames.element(t, frame, elements) if is_none(start) else start or UNKNOWN
            frame.carried = [frames.carry(t, frame, first)]
        result = t.call_back(function, Arguments(args.site, [*_handed(t, frame), *given]), converts)
        if loop.gives_pair:
            note_pair(t, frame, result)
            note_step(t, frame, function, 0, (exact_items(result) or [UNKNOWN])[0])
        elif loop.start:
            note_step(t, frame, function, 0, result)
        elif name.endswith("map_fn"):
            return _mapped(t, frame, args, given[0], result)
        elif name == "keras.ops.map":  # it takes the signature from a first call
            t.emit(Mapped(args.site, frame.ctx, t.mode, frame, result, result, True))
        return result

    def run() -> Value:
        if loop.is_primed and t.builds_graph:
            t.notes.operand(
                t.call_back(function, Arguments(args.site, [tensors.fed(t, "row", args.site)]))
            )
        frame = frames.trace(t, name, args.site, body, args)
        if loop.gives_pair:  # its outputs are collected in the form of its state
            state = next(iter(frame.carried), UNKNOWN)
            forms = frames.as_declared, frames.stacked(_length(elements))
            return Seq("tuple", [_left(t, frame, state, e) for e in forms], t.tick())
        infers = const_of(args.get("infer_shape") or Const(True)) is True
        shaped = frames.stacked(_length(elements)) if loop.stacks and infers else None
        return frames.leave(t, frame, frame.result, shaped)

    if name.endswith("vectorized_map") and t.mode == "eager":
        return functions.trace(t, functions.new_trace(t, "vectorized_map", args.site), run)
    return run()


def _left(t: Tracer, frame: Frame, like: Value, shaped: frames.Shaped) -> Value:
    """A result that has the structure and the types of one value, but depends on all."""
    result = frames.leave(t, frame, like, shaped)
    for tensor in tensors_in(result):
        tensor.link = (frame.result, *(frame.args.values() if frame.args else ()))
    return result


def _length(elements: Value) -> int | None:
    shapes = [type_of(each).shape for each in leaves(elements)]
    return shapes[0][0] if len(shapes) == 1 and shapes[0] else None


def _mapped(t: Tracer, frame: Frame, args: Arguments, element: Value, result: Value) -> Value:
    given = [each for each in map(args.get, ("fn_output_signature", "dtype")) if not is_none(each)]
    if given and given[0]:
        element = structures.fed(t, "signature", args.site, structures.of_signature(given[0]))
    t.emit(Mapped(args.site, frame.ctx, t.mode, frame, element, result, bool(given)))
    # Either of two structures that differ may be the one that is meant.
    return UNKNOWN if difference(element, result, checks_types=False) else result


def _callback_loop(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """A loop of which only this is known: the functions that it calls, with tensors."""
    loop = loops.CALLBACK_LOOPS[symbol.name]
    args.names = tuple(loop.parameters.split())
    found = [each for name in loop.functions.split() for each in _functions_in(args.get(name))]
    tensors.use(t, args.values(), args.site)

    def call(frame: Frame | None) -> Value:
        results = []
        for function in found:
            count = callback.least if (callback := callbacks.described(function)) else 1
            given = [
                frames.carry(t, frame, UNKNOWN) if frame else tensors.fed(t, "start", args.site)
                for _ in range(count)
            ]
            for tensor in (
                each for each in given if isinstance(each, Tensor) and loop.gives_tensors
            ):
                tensor.kind = "tensor"
            results.append(t.call_back(function, Arguments(args.site, given)))
        return Seq("tuple", results, t.tick())

    if loop.is_primed:
        t.notes.operand(call(None))
    result = frames.leave(t, frames.trace(t, symbol.name, args.site, call, args), UNKNOWN)
    # The library's own code around the callbacks is not known.
    havoc.opaque_call(t, args.site, symbol, args.bound())
    return result


def _functions_in(value: Value | None, depth: int = 4) -> list[Value]:
    """A function, or those that a sampler's kernels hold."""
    if isinstance(value, Handle) and value.name in loops.KERNELS and depth:
        inner = (value.option(name) for name in ("target_log_prob_fn", "inner_kernel"))
        return [each for part in inner for each in _functions_in(part, depth - 1)]
    return [value] if value and unwrapped(value) else []


def _holder(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """A kernel or a solver, which keeps its functions for the loop that it is given to."""
    args.names = tuple(loops.KERNELS.get(symbol.name, "").split())
    handle = Handle("library", args.site, t.ctx, t.tick())
    handle.name, handle.args = symbol.name, args
    return handle


def call_solver(t: Tracer, solver: Handle, name: str, args: Arguments) -> Value | None:
    api = f"{solver.name}.{name}"
    return _callback_loop(t, Symbol(api, api), args) if api in loops.CALLBACK_LOOPS else None


def _python_op(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    has_inputs = len(args.positional) > 1 or args.keywords.keys() & {"inp", _DECORATED}
    if not has_inputs and "Tout" in args.keywords and not args.more_positional:  # a decorator
        done = {_DECORATED: NONE} if args.positional else {}
        return Partial(symbol, tuple(args.positional), {**args.keywords, **done})
    for function in filter(None, map(unwrapped, options_of(args.first()))):
        t.runs_eagerly.add(function.site.node)
        t.trace.entered_by_roots.add(function.key)
    if t.recorder:
        havoc.havoc(t, args.site, args.values()[:1])
        t.notes.is_a(Role.ACTION if t.mode == "graph" else Role.OPAQUE)
    result = tensors.fed(t, "py_function", args.site)
    structure = structures.of_signature(args.keywords.get("Tout") or args.get("Tout") or UNKNOWN)
    types = structures.parts_of(structure) or [structure]
    if len(types) == 1 and not isinstance(structure, Type):
        types = [None]  # the versions differ on whether a list of one comes back as a list
    results = []
    for typed in types:
        kind: TensorKind = "tensor" if isinstance(typed, Type) else "nest"
        dtype = Type(typed.dtype if isinstance(typed, Type) else None)
        operands = [result, *args.values()[1:]]
        results.append(tensors.make(t, "py_function", args.site, operands, dtype, kind=kind))
        results[-1].has_no_rank, results[-1].call = t.builds_graph, symbol.name
    return Seq("list", results, t.tick()) if len(results) > 1 else results[0]


MODELS: dict[str, Model] = {
    **dict.fromkeys(loops.WHILE_LOOPS, _while_loop),
    "keras.ops.fori_loop": _fori_loop,
    **dict.fromkeys(loops.ELEMENT_LOOPS, _element_loop),
    **dict.fromkeys(loops.CALLBACK_LOOPS, _callback_loop),
    **dict.fromkeys([*loops.KERNELS, *loops.SOLVERS], _holder),
    **dict.fromkeys(loops.PYTHON_OPS, _python_op),
}

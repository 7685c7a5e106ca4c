"""Repairs to what a loop carries: a dropped write, and a missing shape invariant."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis import tensors
from loopfix.analysis.context import Frame
from loopfix.analysis.events import Dropped, Growth
from loopfix.analysis.values import STATIC, Seq, Shape, Tensor, Value, leaves
from loopfix.core.findings import Edit, Fix
from loopfix.fixes import constants, layout, style
from loopfix.fixes.choice import NoFixError
from loopfix.fixes.tree import Tree, locate
from loopfix.source import nodes

_LOSES_SHAPE = "code that needs the static length of that axis will no longer have it"


def rebind_write(event: Dropped) -> Fix:
    tree, call = locate(event.site)
    method = call.func if isinstance(call, cst.Call) else None
    receiver = method.value if isinstance(method, cst.Attribute) else None
    name, scope, activation = nodes.dotted(receiver), tree.scope(call), event.ctx.activation
    in_own_loop = all(f.is_autograph and f.ctx.activation is activation for f in event.ctx.frames())
    if not name:
        raise NoFixError("the array has no name to assign to")
    if isinstance(receiver, cst.Name) and tree.resolve(receiver) is scope:
        _check_read_again(tree, event, receiver)
    elif not (in_own_loop and isinstance(receiver, cst.Attribute)):
        raise NoFixError("the array does not belong to this function: pass it in and return it")
    array, frame = event.tensor.inputs[0], event.ctx.frame
    if frame and not frame.is_autograph and array.frame is frame and array.op != "TensorArray":
        if not _is_handed_on(array, frame.result):
            raise NoFixError("the body does not return the array")
    elif not in_own_loop and array.ctx.activation is not activation:
        raise NoFixError("the array is not one of the loop's variables")
    # The result may be bound to a name that nothing reads.
    edit = tree.edit(tree.start(tree.statement(call)), tree.outer_span(call)[0], f"{name} = ")
    return Fix(f"assign the result to `{name}`", (edit,))


def _check_read_again(tree: Tree, event: Dropped, receiver: cst.Name) -> None:
    """Rebinding a name helps only if the array goes on under that name."""
    name, scope = receiver.value, tree.scope(receiver)
    activation, frame = event.ctx.activation, event.ctx.frame
    bound = tree.bindings(scope, name)
    is_body = frame is not None and activation in frame.bodies
    if bound[:1] == [scope] and not is_body:
        returned = {n.value for site, _ in activation.returns for n in nodes.names_used(site.node)}
        if name not in returned:
            raise NoFixError("this function does not return the array to its caller")
    loops = [a for a in tree.ancestors(receiver) if isinstance(a, cst.For | cst.While)]
    since = (
        tree.start(loops[-1]) if loops and tree.scope(loops[-1]) is scope else tree.end(receiver)
    )
    later = (each for each in tree.references(scope, name) if tree.start(each) >= since)
    if all(_is_dropped_write(tree, each) for each in later):
        raise NoFixError(f"nothing reads `{name}` afterwards")


def _is_dropped_write(tree: Tree, reference: cst.Name) -> bool:
    access = tree.parents[reference]
    writes = isinstance(access, cst.Attribute) and access.attr.value == "write"
    return writes and isinstance(tree.parents[tree.parents[access]], cst.Expr)


def _is_handed_on(array: Tensor, result: Value) -> bool:
    pending = [
        each for each in leaves(result) if isinstance(each, Tensor) and each.kind != "tensor"
    ]
    while pending:
        tensor = pending.pop()
        if tensor is array:
            return True
        if tensor.kind == "array":
            pending += tensor.inputs[:1]
    return False


def add_invariants(growths: list[Growth]) -> Fix:
    """One fix for all the variables of a loop that grow."""
    frame = growths[0].frame
    tree, node = locate(frame.site)
    tf = constants.tensorflow_name(frame.ctx.activation)
    if not tf:
        raise NoFixError("TensorFlow's module has no name in this file")
    loop = tree.parents[node]
    if frame.is_autograph and isinstance(loop, cst.For | cst.While):
        edits = _loop_options(tree, loop, tf, growths) + _outer_options(tree, loop, tf, growths)
        return Fix("add the shape invariant with `set_loop_options`", tuple(edits), _LOSES_SHAPE)
    if not isinstance(node, cst.Call) or not frame.args or any(each.star for each in node.args):
        raise NoFixError("the loop's arguments are not written out")
    if frame.args.node("shape_invariants"):
        raise NoFixError("the loop has a `shape_invariants` argument already")
    grown = {growth.position: growth for growth in growths}
    invariants = [
        _relaxed(tf, grown[position], name) if position in grown else _unchanged(tf, value, name)
        for position, (value, name) in enumerate(zip(frame.carried, _names(frame), strict=True))
    ]
    given = frame.args.get("loop_vars")
    opener, closer = ("(", ")") if isinstance(given, Seq) and given.kind == "tuple" else ("[", "]")
    if opener == "(" and len(invariants) == 1:
        opener, invariants = f"({invariants[0]},", []
    edit = layout.with_keyword(tree, node, f"shape_invariants={opener}", invariants, closer)
    return Fix("add `shape_invariants`", (edit,), _LOSES_SHAPE)


def _names(frame: Frame) -> list[str]:
    """What the loop variables are called in `loop_vars`; empty for each that has no name."""
    written = frame.args.node("loop_vars") if frame.args else None
    listed = written.value if written else None
    if isinstance(listed, cst.List | cst.Tuple) and len(listed.elements) == len(frame.carried):
        return [nodes.dotted(element.value) for element in listed.elements]
    return [""] * len(frame.carried)


def _shape_text(tf: str, shape: Shape, name: str = "") -> str:
    """A size that is fixed, but that the trace does not know, is read from the tensor."""
    sizes = [
        (f"{name}.shape[{axis}]" if name else "None") if size == STATIC else str(size)
        for axis, size in enumerate(shape)
    ]
    return f"{tf}.TensorShape([{', '.join(sizes)}])"


def _relaxed(tf: str, growth: Growth, name: str) -> str:
    sizes = enumerate(growth.initial.shape or ())
    return _shape_text(tf, tuple(None if i == growth.axis else size for i, size in sizes), name)


def _unchanged(tf: str, carried: Value, name: str) -> str:
    if not isinstance(carried, Tensor) or carried.kind == "nest":
        raise NoFixError("the structure of another loop variable is not known")
    shape = tensors.describe(carried)[2]
    if name and isinstance(carried.origin, Tensor) and carried.kind == "tensor" and shape != ():
        return f"{name}.shape"
    if shape is None or carried.kind == "array":
        return f"{tf}.TensorShape(None)"
    return _shape_text(tf, shape)


def _outer_options(tree: Tree, loop: cst.CSTNode, tf: str, growths: list[Growth]) -> list[Edit]:
    """A loop around this one needs the invariant too, for each value that it does not reset."""
    edits = []
    for frame in list(growths[0].frame.chain())[1:]:
        if not frame.is_autograph or frame.ctx.activation is not growths[0].frame.ctx.activation:
            break
        outer = tree.parents[tree.find(frame.site)]
        assert isinstance(outer, cst.For | cst.While)
        reset = {nodes.dotted(t) for t in nodes.targets(outer) if tree.start(t) < tree.start(loop)}
        if carried := [growth for growth in growths if growth.name not in reset]:
            edits += _loop_options(tree, outer, tf, carried)
    return edits


def _loop_options(
    tree: Tree, loop: cst.For | cst.While, tf: str, growths: list[Growth]
) -> list[Edit]:
    if not all(growth.name for growth in growths):
        raise NoFixError("the growing value has no name to give")
    # AutoGraph reads these arguments before the loop, where the names have their first values.
    pairs = [f"({growth.name}, {_relaxed(tf, growth, growth.name)})" for growth in growths]
    first = nodes.statements(loop.body)[0]
    call = first.value if isinstance(first, cst.Expr) else None
    if not isinstance(call, cst.Call) or not nodes.dotted(call.func).endswith("set_loop_options"):
        indent = layout.indent_of(tree, first)
        inner = indent + style.hanging_indent(tree)
        option = style.bracketed(tree, "shape_invariants=[", pairs, "]", inner)
        opener = f"{tf}.autograph.experimental.set_loop_options("
        line = style.bracketed(tree, opener, [option], ")", indent)
        return layout.insert_before(tree, first, f"{indent}{line}\n")
    given = [a.value for a in call.args if a.keyword and a.keyword.value == "shape_invariants"]
    if not given and call.args:
        return [layout.with_keyword(tree, call, "shape_invariants=[", pairs, "]")]
    if given and isinstance(given[0], cst.List) and given[0].elements:
        return [layout.appended(tree, given[0].elements[-1], ", ".join(pairs))]
    raise NoFixError("the arguments of its `set_loop_options` cannot be added to")

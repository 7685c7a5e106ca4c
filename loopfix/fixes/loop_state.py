"""Repairs to what a loop carries: a dropped write, and a missing shape invariant."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis import tensors
from loopfix.analysis.events import Dropped, Growth
from loopfix.analysis.values import STATIC, Seq, Tensor, Value, leaves
from loopfix.fixes import constants, layout
from loopfix.fixes.tree import NoFixError, Tree, locate
from loopfix.model import Fix
from loopfix.source import nodes

_LOSES_SHAPE = "code that needs the static length of that axis will no longer have it"


def rebind_write(event: Dropped) -> Fix:
    tree, call = locate(event.site)
    receiver = cst.ensure_type(cst.ensure_type(call, cst.Call).func, cst.Attribute).value
    name = nodes.dotted(receiver)
    activation, frame = event.ctx.activation, event.ctx.frame
    scope = tree.scope(call)
    in_own_loop = all(f.is_autograph and f.ctx.activation is activation for f in event.ctx.frames())
    is_local = isinstance(receiver, cst.Name) and tree.resolve(receiver) is scope
    if not name or not (is_local or (in_own_loop and isinstance(receiver, cst.Attribute))):
        raise NoFixError(
            "the array does not belong to this function, so it must be passed in and returned"
        )
    array = event.tensor.inputs[0]
    if frame and not frame.is_autograph and array.frame is frame and array.op != "TensorArray":
        if not _is_handed_on(array, frame.result):
            raise NoFixError("the body does not return the array")
    elif not in_own_loop and array.ctx.activation is not activation:
        raise NoFixError("the array is not one of the loop's variables")
    if activation not in getattr(frame, "bodies", ()) and tree.bindings(scope, name)[:1] == [scope]:
        returned = {n.value for site, _ in activation.returns for n in nodes.names_used(site.node)}
        if name not in returned:
            raise NoFixError("this function does not return the array to its caller")
    start = tree.span(tree.statement(call))[0]
    return Fix(f"assign the result to `{name}`", (tree.edit(start, start, f"{name} = "),))


def _is_handed_on(array: Tensor, result: Value) -> bool:
    pending = [
        leaf for leaf in leaves(result) if isinstance(leaf, Tensor) and leaf.kind != "tensor"
    ]
    while pending:
        tensor = pending.pop()
        if tensor is array:
            return True
        pending += [each for each in tensor.inputs[:1] if tensor.kind == "array"]
    return False


def _relaxed(tf: str, growth: Growth) -> str:
    shape = growth.initial.shape or ()
    dims = [
        None if axis == growth.axis or size == STATIC else size for axis, size in enumerate(shape)
    ]
    return f"{tf}.TensorShape({dims})"


def add_invariants(growths: list[Growth]) -> Fix:
    """One fix for all the variables of a loop that grow."""
    frame = growths[0].frame
    tree, node = locate(frame.site)
    tf = constants.tensorflow_name(frame.ctx.activation)
    if not tf:
        raise NoFixError("TensorFlow's module has no name in this file")
    if frame.is_autograph:
        return _loop_options(tree, tree.parents[node], tf, growths)
    call = cst.ensure_type(node, cst.Call)
    if (
        any(argument.star for argument in call.args)
        or not frame.args
        or frame.args.node("shape_invariants")
    ):
        raise NoFixError("the loop's arguments are not written out")
    written = frame.args.node("loop_vars")
    listed = tree.find(frame.site.at(written.value)) if written else None
    elements = list(listed.elements) if isinstance(listed, cst.List | cst.Tuple) else []
    grown = {growth.position: _relaxed(tf, growth) for growth in growths}
    invariants = []
    for position, value in enumerate(frame.carried):
        element = elements[position].value if len(elements) == len(frame.carried) else None
        invariants.append(grown.get(position) or _unchanged(tree, tf, value, element))
    text = ", ".join(invariants)
    given = frame.args.get("loop_vars")
    is_tuple = isinstance(given, Seq) and given.kind == "tuple"
    text = f"({text}{',' * (len(invariants) == 1)})" if is_tuple else f"[{text}]"
    edit = layout.appended(tree, call.args[-1], f"shape_invariants={text}")
    return Fix("add `shape_invariants`", (edit,), _LOSES_SHAPE)


def _unchanged(tree: Tree, tf: str, carried: Value, written: cst.CSTNode | None) -> str:
    if not isinstance(carried, Tensor) or carried.kind == "nest":
        raise NoFixError("the structure of another loop variable is not known")
    shape = tensors.describe(carried)[2]
    is_tensor = isinstance(carried.origin, Tensor) and carried.kind == "tensor"
    if written and nodes.dotted(written) and is_tensor and shape != ():
        return f"{tree.text(written)}.shape"
    if shape is None or carried.kind == "array":
        return f"{tf}.TensorShape(None)"
    return f"{tf}.TensorShape({[None if size == STATIC else size for size in shape]})"


def _loop_options(tree: Tree, loop: cst.CSTNode, tf: str, growths: list[Growth]) -> Fix:
    body = nodes.statements(loop.body)  # type: ignore[attr-defined]
    if not all(growth.name for growth in growths):
        raise NoFixError("the growing value has no name to give")
    pairs = ", ".join(f"({growth.name}, {_relaxed(tf, growth)})" for growth in growths)
    option = f"shape_invariants=[{pairs}]"
    first = getattr(body[0], "value", None)
    if (
        isinstance(first, cst.Call)
        and nodes.dotted(first.func).endswith("set_loop_options")
        and first.args
    ):
        edit = layout.appended(tree, first.args[-1], option)
    else:
        line = f"{layout.indent_of(tree, body[0])}{tf}.autograph.experimental.set_loop_options({option})\n"
        edit = layout.insert_before(tree, body[0], line)
    return Fix("add the shape invariant with `set_loop_options`", (edit,), _LOSES_SHAPE)

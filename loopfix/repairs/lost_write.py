"""Assign the result of a TensorArray's update back to the array."""

from __future__ import annotations

import libcst as cst

from loopfix.facts.context import Activation
from loopfix.facts.events import Discarded
from loopfix.facts.queries import leaves, settled
from loopfix.facts.repairs import Candidate, Intent
from loopfix.facts.values import UNKNOWN, Holder, Instance, Map, Module, Seq, Symbol, Tensor, Value
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.meanings import value_of
from loopfix.source import nodes
from loopfix.source.tree import Tree, locate, value_in


def repair(event: Discarded) -> Candidate:
    tree, call = locate(event.site)
    method = call.func if isinstance(call, cst.Call) else None
    receiver = method.value if isinstance(method, cst.Attribute) else None
    name, scope, activation = nodes.dotted(receiver), tree.scope(call), event.ctx.activation
    in_own_loop = all(f.is_autograph and f.ctx.activation is activation for f in event.ctx.frames())
    statement, array = tree.statement(call), next(iter(event.tensor.inputs), None)
    if isinstance(receiver, cst.Subscript) and _is_own_item(receiver, activation):
        name, receiver = tree.text(receiver), receiver.value
    if not name or not array or array.kind == "tensor" or event.tensor.updates != "array":
        raise NoFixError("the array has no name to assign to")
    if not isinstance(tree.parents[call], cst.Expr) and value_in(statement) is not call:
        raise NoFixError("the update is part of a larger statement")
    _check_assignable(activation, nodes.dotted(receiver))
    if isinstance(receiver, cst.Name) and tree.resolve(receiver) is scope:
        _check_read_again(tree, event, receiver)
    elif not (in_own_loop and isinstance(receiver, cst.Attribute)):
        raise NoFixError("the array does not belong to this function: pass it in and return it")
    frame = event.ctx.frame
    if frame and not frame.is_autograph and array.frame is frame and array.op != "TensorArray":
        if not _is_handed_on(array, frame.result):
            raise NoFixError("the body does not return the array")
    elif not in_own_loop and array.ctx.activation is not activation:
        raise NoFixError("the array is not one of the loop's variables")
    # The result may be bound to a name that nothing reads.
    edit = tree.edit(tree.start(statement), tree.outer_span(call)[0], f"{name} = ")
    return Candidate(f"assign the result to `{name}`", (edit,), intent=Intent(keeps_write=True))


def _is_own_item(item: cst.Subscript, activation: Activation) -> bool:
    """Whether it is written as `arrays[0]` or `arrays["x"]`, of a list or a dict."""
    if not isinstance(item.value, cst.Name) or len(item.slice) > 1:
        return False
    holder, key = (
        value_of(activation, item.value.value),
        getattr(item.slice[0].slice, "value", None),
    )
    is_mutable = isinstance(holder, Map) or (isinstance(holder, Seq) and holder.kind == "list")
    return is_mutable and isinstance(key, (cst.Integer, cst.SimpleString))


def _check_assignable(activation: Activation, dotted: str) -> None:
    root, *attributes = dotted.split(".")
    holder = value_of(activation, root)
    if isinstance(holder, (Symbol, Module)):
        raise NoFixError(f"`{dotted}` belongs to a module")
    for attribute in attributes[:-1]:
        holder = (
            settled(holder.slots.get(attribute, UNKNOWN)) if isinstance(holder, Holder) else UNKNOWN
        )
    is_frozen = isinstance(holder, Instance) and holder.cls.is_frozen
    if attributes and (is_frozen or isinstance(holder, Seq)):
        raise NoFixError(f"`{dotted}` is a field that cannot be assigned to")


def _check_read_again(tree: Tree, event: Discarded, receiver: cst.Name) -> None:
    """Rebinding a name helps only if the array goes on under that name."""
    name, scope = receiver.value, tree.scope(receiver)
    activation, frame = event.ctx.activation, event.ctx.frame
    bound = tree.bindings(scope, name)
    is_body = frame is not None and activation in frame.bodies
    if bound[:1] == [scope] and not is_body:
        returned = {n.value for site, _ in activation.returns for n in nodes.names_used(site.node)}
        if name not in returned:
            raise NoFixError("this function does not return the array to its caller")
    loops = [a for a in tree.ancestors(receiver) if isinstance(a, (cst.For, cst.While))]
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

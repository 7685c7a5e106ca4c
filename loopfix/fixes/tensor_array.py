"""Turn a list that a loop appends to, and that is stacked afterwards, into a TensorArray."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis.context import Frame
from loopfix.analysis.events import Store
from loopfix.analysis.values import Tensor
from loopfix.fixes import constants, layout
from loopfix.fixes.tree import NoFixError, Scope, Tree, locate, target_of
from loopfix.model import Edit, Fix
from loopfix.source import nodes

_SHAPE = "only a list that starts empty, gets one `append` and is then stacked can be converted"


def fix(store: Store, tensor: Tensor) -> Fix:
    tree, append = locate(store.site)
    frames = store.ctx.frames()
    func = getattr(append, "func", None)
    if not (isinstance(append, cst.Call) and isinstance(func, cst.Attribute)):
        raise NoFixError("a tensor leaves a loop only as one of its results")
    if func.attr.value != "append" or not isinstance(func.value, cst.Name) or len(append.args) != 1:
        raise NoFixError(_SHAPE)
    name, scope = func.value.value, tree.resolve(func.value)
    creation = tree.sole_assignment(scope, name) if isinstance(scope, Scope) else None
    tf = constants.tensorflow_name(frames[-1].ctx.activation)
    if not creation or not creation.value or not isinstance(scope, Scope) or not tf:
        raise NoFixError(_SHAPE)
    if tree.text(creation.value).replace(" ", "") not in ("[]", "list()") or tensor.kind == "array":
        raise NoFixError(_SHAPE)
    if not isinstance(tree.parents[append], cst.Expr) or isinstance(
        append.args[0].value, cst.Tuple | cst.List | cst.Dict
    ):
        raise NoFixError(_SHAPE)
    loop = tree.statement(tree.find(frames[-1].site))
    if tree.scope(loop) is not scope or any(
        frame.is_autograph != frames[0].is_autograph for frame in frames
    ):
        raise NoFixError("the list and the loop are in different functions")
    readers = [each for each in tree.references(scope, name) if each is not func.value]
    edits = [_stack(tree, reader, tree.span(loop)[1]) for reader in readers]
    dtype = tensor.dtype or "float32"
    edits.append(
        tree.replace(creation.value, f"{tf}.TensorArray({tf}.{dtype}, size=0, dynamic_size=True)")
    )
    first = tree.span(append.args[0])[0]
    edits += [
        tree.replace(func, f"{name} = {name}.write"),
        tree.edit(first, first, f"{name}.size(), "),
    ]
    if not frames[0].is_autograph:
        edits += _thread(tree, frames, name, append, tf)
    elif tree.scope(append) is not scope:
        raise NoFixError("the `append` is in another function than the loop")
    risk = f"the element type is {'inferred' if tensor.dtype else 'guessed'} to be {dtype}"
    return Fix(f"collect `{name}` in a TensorArray", tuple(edits), risk)


def _stack(tree: Tree, reader: cst.Name, after: int) -> Edit:
    argument = tree.parents[reader]
    call = tree.parents[argument]
    if (
        not isinstance(argument, cst.Arg)
        or not isinstance(call, cst.Call)
        or tree.span(reader)[0] < after
    ):
        raise NoFixError(_SHAPE)
    op = nodes.dotted(call.func).rpartition(".")[2]
    others = [each for each in call.args if each is not argument]
    on_first_axis = [tree.text(each.value) for each in others] == ["0"]
    if argument.star or call.args[0] is not argument:
        raise NoFixError(_SHAPE)
    if op in ("stack", "convert_to_tensor") and (not others or (on_first_axis and op == "stack")):
        return tree.replace(call, f"{reader.value}.stack()")
    if op == "concat" and on_first_axis:
        return tree.replace(call, f"{reader.value}.concat()")
    if op in ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min"):
        return tree.replace(reader, f"{reader.value}.stack()")
    raise NoFixError(_SHAPE)


def _thread(tree: Tree, frames: list[Frame], name: str, append: cst.Call, tf: str) -> list[Edit]:
    """Pass the array through `cond`, `body`, `loop_vars` and the results of a `while_loop`."""
    frame = frames[0]
    if len(frames) > 1 or frame.api != "tf.while_loop" or not frame.args:
        raise NoFixError("return the value from the function instead, and the loop will stack it")
    args, count = frame.args, len(frame.carried)
    call = tree.find(frame.site)
    parts = {
        part: tree.find(frame.site.at(argument.value))
        for part in ("cond", "body", "loop_vars", "shape_invariants")
        if (argument := args.node(part))
    }
    body = _function(tree, parts.get("body"))
    if tree.scope(append) is not body or not isinstance(body, cst.FunctionDef):
        raise NoFixError("the `append` is not in the loop's body itself")
    edits = [_with_element(tree, parts.get("loop_vars"), name, count)]
    if "shape_invariants" in parts:
        edits.append(
            _with_element(tree, parts["shape_invariants"], f"{tf}.TensorShape(None)", count)
        )
    for function in (body, _function(tree, parts.get("cond"))):
        parameters = nodes.positional_parameters(function)
        if function is not body and isinstance(function.params.star_arg, cst.Param):
            continue
        if len(nodes.parameter_names(function)) != count or any(p.default for p in parameters):
            raise NoFixError("`cond` or `body` has parameters beside the loop variables")
        end = tree.span(parameters[-1].annotation or parameters[-1].name)[1]
        edits.append(tree.edit(end, end, f", {name}"))
    for each in nodes.walk(body.body, nested=False):
        if isinstance(each, cst.Return):
            edits.append(_with_element(tree, each.value, name, count, may_be_bare=count == 1))
    return edits + _receive(tree, call, name, count)


def _function(tree: Tree, node: cst.CSTNode | None) -> nodes.Callable:
    """The def or lambda that an argument names, if nothing else uses it."""
    if isinstance(node, cst.Name) and isinstance(scope := tree.resolve(node), Scope):
        bound = tree.bindings(scope, node.value)
        if (
            len(bound) == 1
            and len(tree.references(scope, node.value)) == 1
            and bound[0] is not scope
        ):
            statement = tree.statement(bound[0])
            node = getattr(statement, "value", statement)
    if not isinstance(node, cst.FunctionDef | cst.Lambda) or getattr(node, "decorators", None):
        raise NoFixError("`cond` or `body` is shared, or is not a plain function")
    return node


def _with_element(
    tree: Tree, node: cst.CSTNode | None, text: str, count: int, may_be_bare: bool = False
) -> Edit:
    if isinstance(node, cst.List | cst.Tuple) and len(node.elements) == count:
        return layout.appended(tree, node.elements[-1], text)
    if node and may_be_bare:
        end = tree.outer_span(node)[1]
        return tree.edit(end, end, f", {text}")
    raise NoFixError("the loop variables are not written out one by one")


def _receive(tree: Tree, call: cst.CSTNode, name: str, count: int) -> list[Edit]:
    statement, parent = tree.statement(call), tree.parents[call]
    start = tree.span(statement)[0]
    target = target_of(statement)
    if parent is statement and isinstance(statement, cst.Expr):
        end = tree.span(call)[1]
        return [tree.edit(start, start, f"{name} = "), tree.edit(end, end, "[-1]")]
    if parent is statement and isinstance(target, cst.Tuple | cst.List):
        return [_with_element(tree, target, name, count)]
    if parent is statement and isinstance(target, cst.Name) and not tree.source.is_python2:
        # One loop variable comes back in a list on TensorFlow 2, and bare on 1.
        if count > 1:
            return [tree.replace(target, f"*{target.value}, {name}")]
    index = (
        getattr(parent.slice[0].slice, "value", None) if isinstance(parent, cst.Subscript) else None
    )
    if (
        target
        and index
        and tree.parents[parent] is statement
        and tree.text(index).lstrip("-").isdigit()
    ):
        names = ["_"] * count
        if tree.references(tree.scope(call), "_") or not -count <= int(tree.text(index)) < count:
            raise NoFixError("the loop's results are used in a form that cannot be extended")
        names[int(tree.text(index))] = tree.text(target)
        subscript = tree.edit(tree.outer_span(call)[1], tree.span(parent)[1], "")
        return [tree.replace(target, ", ".join([*names, name])), subscript]
    raise NoFixError("the loop's results are used in a form that cannot be extended")

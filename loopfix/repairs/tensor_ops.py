"""Say with TensorFlow's ops what Python cannot do to a symbolic tensor."""

from __future__ import annotations

import libcst as cst

from loopfix.facts.conversion import type_of
from loopfix.facts.events import PythonUse
from loopfix.facts.repairs import Candidate, Intent, Visit
from loopfix.facts.types import is_fixed
from loopfix.facts.values import UNKNOWN, Plain
from loopfix.repairs import graph_branch, graph_loop, items, layout, printing
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.meanings import is_keras_ops, needed_tensorflow_name, ops_name
from loopfix.source import nodes
from loopfix.source.tree import Tree, locate, target_of, value_in
from loopfix.specs.traits import ARRAY_METHODS, COUNTERPARTS, NEED_FLOATS

_INTENT = Intent(changes="the result is a tensor, where later code may need a Python value")
_EXTREMES = {"min": "minimum", "max": "maximum"}
_CASTS = {"int": "int32", "float": "float32"}
_DECIDERS = (cst.If, cst.While, cst.IfExp, cst.Assert, cst.CompIf)


def repair(use: PythonUse) -> Candidate:
    tree, node = locate(use.site)
    tf, visit, is_keras = ops_name(use.ctx), Visit(use.site, use.ctx), is_keras_ops(use.ctx)
    while use.kind == "test" and _is_logical(tree.parents[node]):
        node = tree.parents[node]
    parent, called = tree.parents[node], nodes.dotted(getattr(node, "func", None))
    if use.kind == "size":
        return _measured(tree, use, tf)
    if use.kind == "length":
        return _length(tree, node, use, tf)
    if called in ("all", "any") and isinstance(node, cst.Call):
        function = f"{tf}.{called if is_keras else f'reduce_{called}'}"
        return _written(tree, node, function, [tree.text(each.value) for each in node.args])
    if called == "reversed":
        return graph_loop.backwards(visit)
    is_header = isinstance(parent, (cst.If, cst.While, cst.For)) and called not in _EXTREMES
    if (
        is_header
        and use.kind in ("test", "iterate", "number")
        and use.mode == "function"
        and not (is_keras and isinstance(parent, cst.If))
    ):
        return graph_loop.converted(visit)
    if isinstance(parent, cst.If) and use.kind == "test" and called not in _EXTREMES:
        return graph_branch.repair(tree, parent, _logical(tree, node, tf), tf)
    if use.kind in ("unpack", "iterate"):
        return _unstacked(tree, use, tf)
    if use.kind == "item":
        return items.repair(tree, node, type_of(use.value or UNKNOWN).shape, use.ctx)
    if use.kind == "method":
        return _as_function(
            tree, cst.ensure_type(node, cst.Attribute), needed_tensorflow_name(use.ctx)
        )
    if use.kind == "shape":
        shape = tree.find(use.operand)
        if not isinstance(shape, cst.Attribute) or shape.attr.value != "shape":
            raise NoFixError("")
        return _written(tree, shape, f"{tf}.shape", [tree.text(shape.value)])
    if (
        use.mode == "function"
        and use.kind in ("format", "number")
        and (call := printing.around(tree, node))
    ):
        return printing.repair(tree, call, needed_tensorflow_name(use.ctx))
    if isinstance(parent, cst.IfExp) and parent.test is node and use.kind == "test":
        arms = (f"lambda: {tree.text(each)}" for each in (parent.body, parent.orelse))
        return _written(tree, parent, f"{tf}.cond", [_logical(tree, node, tf), *arms])
    if _is_logical(node) and use.kind == "test" and not isinstance(parent, _DECIDERS):
        return logical(tree, node, tf)
    if isinstance(node, cst.Subscript) and use.kind in ("index", "gather") and len(node.slice) == 1:
        if isinstance(parent, cst.Call) and parent.func is node:
            raise NoFixError("no op picks a function: loop in Python, or use `tf.switch_case`")
        if isinstance(parent, cst.Attribute) and parent.attr.value not in ("shape", "dtype"):
            raise NoFixError("no op picks an object: loop in Python, or use `tf.switch_case`")
        given = [tree.text(node.value), *_indices(tree, node), *["axis=0"] * is_keras]
        return _written(tree, node, f"{tf}.{'take' if is_keras else 'gather'}", given)
    if isinstance(node, cst.Call):
        is_alike = called in _EXTREMES and len(node.args) == 2
        return _call(tree, node, use, tf if is_alike else needed_tensorflow_name(use.ctx))
    raise NoFixError("")


def _length(tree: Tree, call: cst.CSTNode, use: PythonUse, tf: str) -> Candidate:
    tensor, shape = tree.find(use.operand), type_of(use.value or UNKNOWN).shape
    size = f"{tf}.shape({tree.text(tensor)})[0]"
    if shape and is_fixed(shape[0]):  # in TensorFlow 1 it is a `Dimension`
        size = f"int({layout.inlined(tree, tensor)}.shape[0])"
    return Candidate("read the size from its shape", (tree.replace(call, size),), intent=_INTENT)


def logical(tree: Tree, node: cst.CSTNode, tf: str) -> Candidate:
    while _is_logical(tree.parents[node]):
        node = tree.parents[node]
    edit = tree.replace(node, _logical(tree, node, tf))
    return Candidate("use TensorFlow's logical ops", (edit,), intent=_INTENT)


def _is_logical(node: cst.CSTNode) -> bool:
    is_not = isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not)
    return is_not or isinstance(node, cst.BooleanOperation)


def _logical(tree: Tree, node: cst.CSTNode, tf: str) -> str:
    if isinstance(node, cst.BooleanOperation):
        sides = ", ".join(_logical(tree, each, tf) for each in (node.left, node.right))
        return f"{tf}.logical_{type(node.operator).__name__.lower()}({sides})"
    if isinstance(node, cst.UnaryOperation) and _is_logical(node):
        return f"{tf}.logical_not({_logical(tree, node.expression, tf)})"
    return tree.text(node)


def _written(tree: Tree, node: cst.CSTNode, function: str, given: list[str]) -> Candidate:
    edit = tree.replace(node, f"{function}({', '.join(given)})")
    return Candidate(f"use `{function}`", (edit,), intent=_INTENT)


def _call(tree: Tree, call: cst.Call, use: PythonUse, tf: str) -> Candidate:
    called, given = nodes.dotted(call.func), [tree.text(each) for each in call.args]
    keywords = {nodes.dotted(each.keyword) for each in call.args if each.keyword}
    if any(each.star for each in call.args) or keywords - {"axis", "keepdims"}:
        raise NoFixError("")
    given = [text.rstrip(", \n") for text in given]
    if called in _EXTREMES and len(given) < 3:
        extreme = _EXTREMES[called] if len(given) == 2 else f"reduce_{called}"
        return _written(tree, call, f"{tf}.{extreme}", given)
    if called in _CASTS and len(given) == 1:
        return _written(tree, call, f"{tf}.cast", [*given, f"{tf}.{_CASTS[called]}"])
    name = COUNTERPARTS.get(called.rpartition(".")[2]) if use.kind == "numpy" else None
    # A second argument is a base to `math.log`, and another kind of norm to NumPy.
    has_option = (called.startswith("math.") or name == "norm") and len(given) - len(keywords) > 1
    if not name or has_option or "None" in given:
        raise NoFixError("")
    if name in NEED_FLOATS and "int" in (getattr(use.value, "dtype", None) or ""):
        raise NoFixError(f"`{tf}.{name}` makes no floats of integers")
    edit = tree.replace(call.func, f"{tf}.{name}")
    return Candidate(f"use `{tf}.{name}`", (edit,), intent=_INTENT)


def _indices(tree: Tree, item: cst.Subscript) -> list[str]:
    indices = [each.slice.value for each in item.slice if isinstance(each.slice, cst.Index)]
    texts = list(map(tree.text, indices))
    if len(indices) < len(item.slice) or any(text[0] in "-." for text in texts):
        raise NoFixError("its index is a slice, or counts from the end")
    return texts


def _as_function(tree: Tree, method: cst.Attribute, tf: str) -> Candidate:
    name, call = method.attr.value, tree.parents[method]
    op, tensor = ARRAY_METHODS[name], tree.text(method.value)
    if name == "T":
        return _written(tree, method, f"{tf}.{op}", [tensor])
    if not isinstance(call, cst.Call) or call.func is not method or any(e.star for e in call.args):
        raise NoFixError("")
    given = [tree.text(each).rstrip(", \n") for each in call.args]
    if name == "reshape" and given:
        op, given = (
            name,
            given if len(given) == 1 and given != ["-1"] else [f"[{', '.join(given)}]"],
        )
    elif name in ("argmax", "argmin") and given:  # with no axis, only NumPy flattens
        op = name
    if not op or {nodes.dotted(e.keyword) for e in call.args} - {"", "axis", "keepdims"}:
        raise NoFixError("")
    return _written(tree, call, f"{tf}.{op}", [tensor, *given])


def _unstacked(tree: Tree, use: PythonUse, tf: str) -> Candidate:
    """Python can go through the rows of a tensor whose length is fixed."""
    node, shape = tree.find(use.site), type_of(use.value or UNKNOWN).shape
    parent = tree.parents[node]
    if use.kind == "unpack":
        statement = tree.statement(node)
        value = value_in(statement) if target_of(statement) is node else None
        if value:
            return _written(tree, value, f"{tf}.unstack", [tree.text(value)])
    elif shape and is_fixed(shape[0]):
        rows = tree.find(use.operand)
        return _written(tree, rows, f"{tf}.unstack", [tree.text(rows)])
    elif isinstance(parent, cst.CompFor) and not parent.ifs and not parent.inner_for_in:
        whole = tree.parents[parent]
        if isinstance(whole, cst.ListComp) and isinstance(parent.target, cst.Name):
            function = f"lambda {parent.target.value}: {layout.standalone(tree, whole.elt)}"
            return _written(
                tree,
                whole,
                f"{needed_tensorflow_name(use.ctx)}.map_fn",
                [function, tree.text(node)],
            )
    raise NoFixError("")


def _measured(tree: Tree, use: PythonUse, tf: str) -> Candidate:
    """Read a size as the graph runs."""
    if not isinstance(use.value, Plain) or not use.value.size_of:
        raise NoFixError("")
    (shape, axis), operand = use.value.size_of, tree.find(use.operand)
    attribute = tree.find(shape) if tree.holds(shape) else None
    if not isinstance(attribute, cst.Attribute) or tree.scope(attribute) is not tree.scope(operand):
        raise NoFixError("the size is read in another function")
    tensor, scope = attribute.value, tree.scope(operand)
    assignment = tree.sole_assignment(scope, nodes.dotted(operand))
    if assignment and assignment.value and tree.is_within(attribute, assignment):
        operand = assignment.value
    passed = tree.end(attribute), tree.start(operand)
    if any(tree.is_bound_in(scope, name, passed) for name in nodes.words(tensor)):
        raise NoFixError(f"`{tree.text(tensor)}` is another tensor by then")
    edits = [tree.replace(operand, f"{tf}.shape({tree.text(tensor)})[{axis}]")]
    if isinstance(tree.parents[tree.find(use.site)], cst.For) and not use.ctx.converted:
        edits += graph_loop.converted(Visit(use.site, use.ctx)).edits
    intent = Intent(changes="the size is a tensor, and a loop over it a graph loop")
    return Candidate(f"read the size with `{tf}.shape`", tuple(edits), intent=intent)


def without_numpy(visit: Visit) -> Candidate:
    """Where the value is only printed or computed with, the tensor will do."""
    tree, call = locate(visit.site)
    if not isinstance(call, cst.Call) or not isinstance(call.func, cst.Attribute) or call.args:
        raise NoFixError("")
    edits = [tree.edit(tree.outer_span(call.func.value)[1], tree.end(call), "")]
    parent = tree.parents[call]
    user = tree.parents[parent] if isinstance(parent, cst.Arg) else None
    called = nodes.dotted(getattr(user, "func", None))
    if (shown := printing.around(tree, call)) and not isinstance(parent, cst.Attribute):
        return printing.repair(tree, shown, needed_tensorflow_name(visit.ctx))
    whole = parent
    while isinstance(whole, (cst.BinaryOperation, cst.Comparison, cst.ComparisonTarget)):
        whole = tree.parents[whole]
    if isinstance(whole, cst.Attribute):
        raise NoFixError(f"a tensor may have no `{whole.attr.value}`")
    is_formatted = isinstance(getattr(parent, "left", None), cst.BaseString)
    is_operand = isinstance(parent, (cst.BinaryOperation, cst.Comparison, cst.AugAssign))
    if (
        (is_operand and not is_formatted)
        or called in _CASTS
        or isinstance(parent, (cst.If, cst.While, cst.Assign))
    ):
        return Candidate("compute with the tensor itself", tuple(edits), intent=_INTENT)
    raise NoFixError("")

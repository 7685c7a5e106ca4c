"""Build a new tensor in place of assigning to a part of one."""

from __future__ import annotations

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.context import Context
from loopfix.facts.repairs import Candidate, Intent
from loopfix.facts.types import Shape
from loopfix.repairs import constants, layout, style
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.meanings import needed_tensorflow_name, ops_name
from loopfix.source.tree import Tree, locate, target_of

_SCATTERS: dict[type, str] = {cst.AddAssign: "add", cst.SubtractAssign: "sub"}
_OTHER_INDEX = "its index is of a form that no one op takes"


def repair(tree: Tree, item: cst.CSTNode, shape: Shape | None, ctx: Context) -> Candidate:
    statement = tree.statement(item)
    how = _SCATTERS.get(type(getattr(statement, "operator", None)))
    how = "update" if target_of(statement) is item else how
    if not isinstance(item, cst.Subscript) or not isinstance(item.value, cst.Name) or not how:
        raise NoFixError("")
    assert isinstance(statement, (cst.Assign, cst.AnnAssign, cst.AugAssign)) and statement.value
    name, value = item.value.value, statement.value
    if tree.resolve(item.value) is not tree.scope(item):
        raise NoFixError(f"`{name}` does not belong to this function")
    function, given = updated(tree, item, how, value, shape, ctx)
    indent, lead = layout.indent_of(tree, statement), f"{name} = "
    line = lead + style.bracketed(tree, f"{function}(", given, ")", indent, lead)
    intent = Intent(changes=f"only the name `{name}` gets the new tensor", reaches_far=True)
    used = given[0].partition("(")[0] if function.endswith("transpose") else function
    return Candidate(f"use `{used}`", (tree.replace(statement, line),), intent=intent)


def updated(
    tree: Tree, item: cst.Subscript, how: str, value: cst.CSTNode, shape: Shape | None, ctx: Context
) -> tuple[str, list[str]]:
    """The function and the arguments that give a tensor with a part set, added to or lessened."""
    name, parts = tree.text(item.value), [each.slice for each in item.slice]
    while len(parts) > 1 and _is_whole(parts[-1]):
        parts.pop()
    first, text = parts[0], tree.text(value)
    is_mask = len(parts) == 1 and isinstance(getattr(first, "value", None), cst.Comparison)
    tf = ops_name(ctx) if is_mask else needed_tensorflow_name(ctx)
    scatter = f"{tf}.tensor_scatter_nd_{how}"

    def places(indices: list[cst.BaseSlice], start: int = 0) -> str:
        texts = (_place(tree, each, name, axis, tf) for axis, each in enumerate(indices, start))
        return f"[[{', '.join(texts)}]]"

    def filled() -> str:
        """NumPy spreads a number over the part."""
        is_number = constants.is_literal(value) and not isinstance(value, (cst.List, cst.Tuple))
        is_part = any(isinstance(each, cst.Slice) for each in parts) or len(shape or ()) > len(
            parts
        )
        return f"{tf}.zeros_like({tree.text(item)}) + {text}" if is_number and is_part else text

    if len(parts) == 1 and isinstance(first, cst.Slice) and not first.step and how == "update":
        before = [f"{name}[:{tree.text(first.lower)}]"] if first.lower else []
        after = [f"{name}[{tree.text(first.upper)}:]"] if first.upper else []
        function, given = f"{tf}.concat", [f"[{', '.join([*before, filled(), *after])}]", "axis=0"]
    elif is_mask:
        if how != "update" or not constants.is_literal(value):
            raise NoFixError(_OTHER_INDEX)
        function = f"{tf}.where"
        given = [tree.text(first), f"{tf}.zeros_like({name}) + {text}", name]
    elif len(parts) == 2 and _is_whole(first) and shape:
        order = "" if len(shape) == 2 else f", {[1, 0, *range(2, len(shape))]}"
        inner = f"{scatter}({tf}.transpose({name}{order}), {places(parts[1:], 1)}, [{filled()}])"
        function, given = f"{tf}.transpose", [inner, *[order[2:]] * bool(order)]
    else:
        function, given = scatter, [name, places(parts), f"[{filled()}]"]
    return function, given


def rebound(site: Site) -> Candidate:
    """Give the updated copy the name of its original."""
    tree, call = locate(site)
    original = call.args[0].value if isinstance(call, cst.Call) and call.args else None
    if not isinstance(original, cst.Name) or not isinstance(tree.parents[call], cst.Expr):
        raise NoFixError("")
    name = original.value
    if tree.resolve(original) is not tree.scope(call):
        raise NoFixError(f"`{name}` does not belong to this function")
    intent = Intent(changes=f"only the name `{name}` gets the new tensor", reaches_far=True)
    edit = tree.insert(tree.start(tree.parents[call]), f"{name} = ")
    return Candidate(f"assign it to `{name}`", (edit,), intent=intent)


def _is_whole(part: cst.BaseSlice) -> bool:
    return isinstance(part, cst.Slice) and not (part.lower or part.upper or part.step)


def _place(tree: Tree, part: cst.BaseSlice, name: str, axis: int, tf: str) -> str:
    text = tree.text(part)
    if not isinstance(part, cst.Index) or text[0] == "." or text == "None":
        raise NoFixError(_OTHER_INDEX)
    if text[0] == "-" and not text[1:].isdigit():
        raise NoFixError("its index may count from the end")
    return f"{tf}.shape({name})[{axis}] - {text[1:]}" if text[0] == "-" else text

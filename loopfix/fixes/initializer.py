"""Mend an initial value in place, so that TensorFlow builds it outside the frame."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis.context import FrameMark
from loopfix.analysis.events import VariableMade
from loopfix.analysis.values import Tensor, Value, is_none, leaves, marks_of
from loopfix.fixes import constants, layout
from loopfix.fixes.move import UNREPEATABLE, value_of
from loopfix.fixes.tree import NoFixError, Tree, locate
from loopfix.model import Edit, Fix
from loopfix.source import nodes
from loopfix.source.outline import comments


def fix(event: VariableMade, *, prefer_constant: bool) -> Fix:
    if event.maker.kind not in ("variable", "get_variable"):
        raise NoFixError("this function takes no callable initial value")
    argument = event.args.node(event.maker.value_parameter)
    if not argument:
        raise NoFixError("its initial value is passed through `*` or `**`")
    tree, node = locate(event.site.at(argument.value))
    if any(isinstance(n, cst.NamedExpr | cst.Yield | cst.Await) for n in nodes.walk(node)):
        raise NoFixError("its initial value binds a name or yields")
    if "super" in nodes.words(node) or isinstance(tree.scope(node), cst.ClassDef):
        raise NoFixError("its initial value would mean something else in a lambda")
    folding = _Folding(tree, event)
    substitutions = folding.fold(node)
    if event.deferred:
        if not substitutions:
            raise NoFixError("the tensor that its callable reads is made somewhere else")
        return folding.fix("build the value inside the callable", substitutions)
    is_get = event.maker.kind == "get_variable"
    if is_get and not is_none(event.args.get("shape")):
        raise NoFixError("it is given both a shape and a tensor, which TensorFlow refuses")
    tf = constants.tensorflow_name(event.ctx.activation)
    built = folding.origins.get(node, node)
    inner = folding.inner.get(node, substitutions)
    constant = constants.describe(tree, built, event.initial, tf, inner)
    if (
        constant
        and is_get
        and argument.keyword
        and not (event.args.node("shape") or event.args.node("dtype"))
    ):
        start = tree.span(tree.parents[node])[0]
        own_line = not tree.source.text[layout.line_start(tree, start) : start].strip()
        gap = "\n" + layout.indent_at(tree, start) if own_line else " "
        edits = [
            tree.edit(start, start, f"shape={constant.shape},{gap}dtype={constant.dtype},{gap}"),
            tree.replace(node, f"{tf}.constant_initializer({constant.value})"),
        ]
        return folding.fix("use `constant_initializer`", edits)
    if constant and is_get and argument.keyword and not event.args.node("shape"):
        start = tree.span(tree.parents[node])[0]
        edits = [
            tree.edit(start, start, f"shape={constant.shape}, "),
            tree.replace(node, f"{tf}.constant_initializer({constant.value})"),
        ]
        return folding.fix("use `constant_initializer`", edits)
    if constant and prefer_constant and not is_get:
        call = f"{tf}.constant_initializer({constant.value})({constant.shape}, {constant.dtype})"
        edit = tree.edit(*tree.outer_span(node), f"lambda: {call}")
        return folding.fix("use `constant_initializer` in a callable", [edit])
    start = tree.outer_span(node)[0]
    edits = [tree.edit(start, start, "lambda: "), *substitutions]
    return folding.fix("wrap the initial value in a `lambda`", edits)


class _Folding:
    """Replace the names of tensors made in the frame with the expressions that make them."""

    def __init__(self, tree: Tree, event: VariableMade) -> None:
        self.tree = tree
        self.event = event
        self.origins: dict[cst.CSTNode, cst.CSTNode] = {}  # a name: the expression it stands for
        self.inner: dict[cst.CSTNode, list[Edit]] = {}
        self.statements: dict[cst.CSTNode, list[cst.Name]] = {}
        self.risks: list[str] = []

    def fold(self, node: cst.CSTNode) -> list[Edit]:
        tree, edits = self.tree, []
        for name in nodes.names_used(node):
            scope = tree.resolve(name)
            value = value_of(self.event.ctx.activation, name.value)
            if (
                tree.is_within(scope, node)
                or not _is_frame_constant(value)
                or _only_shape(tree, name)
            ):
                continue
            statement = tree.sole_assignment(scope, name.value)  # type: ignore[arg-type]
            if not statement or not statement.value:
                raise NoFixError(f"`{name.value}` is a tensor of the loop that is made elsewhere")
            self._check_same_names(statement, name)
            self.statements.setdefault(statement, []).append(name)
            if marks_of(value) & UNREPEATABLE and len(tree.references(scope, name.value)) > 1:  # type: ignore[arg-type]
                self.risks.append(f"`{name.value}` would be computed again for the initial value")
            inner = self.fold(statement.value)
            self.origins[name] = self.origins.get(statement.value, statement.value)
            self.inner[name] = self.inner.get(statement.value, inner)
            is_argument = isinstance(tree.parents[name], cst.Arg | cst.Element | cst.Lambda)
            bare = is_argument and not isinstance(statement.value, cst.Tuple)
            text = (layout.standalone if bare else layout.inlined)(tree, statement.value, inner)
            if comments(text):
                raise NoFixError(f"the comments in the value of `{name.value}` have no place there")
            old = layout.indent_of(tree, statement)
            text = layout.reindented(old + text, old, layout.indent_at(tree, tree.span(name)[0]))
            edits.append(tree.replace(name, text.lstrip()))
        return edits

    def _check_same_names(self, statement: cst.Assign | cst.AnnAssign, use: cst.Name) -> None:
        """The names in a folded expression must mean at its new place what they meant before."""
        tree = self.tree
        start, end = tree.span(statement)[1], self.event.site.chunk.span(self.event.site.node)[0]
        for name in nodes.names_used(statement.value or statement):
            home = tree.resolve(name)
            if tree.is_within(home, statement):
                continue
            hidden = any(
                tree.bindings(scope, name.value)
                for scope in tree.scopes(use)
                if scope is not home and tree.is_within(scope, home)
            )
            bound = tree.bindings(home, name.value) if home is tree.scope(statement) else []
            rebound = any(
                b is not home and start <= tree.span(b)[0] < tree.start(tree.statement(use))
                for b in bound
            )
            dotted = nodes.dotted(tree.parents[name]) or name.value
            if (
                hidden
                or rebound
                or any(tree.is_mutated(each, start, end) for each in (name.value, dotted))
            ):
                raise NoFixError(f"`{name.value}` changes between its use and the variable")

    def fix(self, description: str, edits: list[Edit]) -> Fix:
        tree = self.tree
        unused: list[cst.CSTNode] = []
        # Later statements first: one that stays keeps those that it reads.
        for statement in sorted(self.statements, key=tree.start, reverse=True):
            names = self.statements[statement]
            references = tree.references(tree.scope(statement), names[0].value)
            readers = [tree.statement(each) for each in references]
            if all(r in names for r in references) and not any(
                reader in self.statements and reader not in unused for reader in readers
            ):
                unused.append(statement)
        edits = edits + layout.removals(tree, unused, keep_comments=True)
        return Fix(description, tuple(edits), "; ".join(dict.fromkeys(self.risks)))


def _is_frame_constant(value: Value) -> bool:
    kinds = {
        mark.kind
        for leaf in leaves(value)
        if type(leaf) is Tensor
        for mark in leaf.marks
        if isinstance(mark, FrameMark)
    }
    return "inside" in kinds and "varies" not in kinds


def _only_shape(tree: Tree, name: cst.Name) -> bool:
    parent = tree.parents[name]
    return isinstance(parent, cst.Attribute) and parent.attr.value in (
        "shape",
        "dtype",
        "get_shape",
    )

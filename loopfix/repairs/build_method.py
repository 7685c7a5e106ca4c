"""A Keras layer's `build` as a place to hoist to, for what is sized by the layer's input."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.facts.context import Activation
from loopfix.facts.values import Class, Instance
from loopfix.repairs import attributes, layout
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.dependencies import Destination
from loopfix.repairs.input_sizes import InputSizes
from loopfix.source import nodes
from loopfix.source.tree import Tree, target_of

_CHANGES = "it is sized by the first input that the layer gets, and no longer by each"
_BUILT_BY_HAND = re.compile(r"(?<!\))\.build\(")


def in_build(tree: Tree, call: cst.FunctionDef, calls: Sequence[Activation]) -> Destination:
    """At the end of `build`, which is written if need be. `calls` are those of `call`."""
    layer, parameters = calls[0].receiver, nodes.parameter_names(call)
    bases = layer.cls.foreign_bases() if isinstance(layer, Instance) else []
    is_plain = bases and attributes.PLAIN_KERAS.issuperset(bases)
    if not isinstance(layer, Instance) or not is_plain or call.name.value != "call":
        raise NoFixError("")
    if any(each.site and each.site.head.brief.endswith(".call") for each in calls):
        raise NoFixError("")  # only `__call__` builds, and for its own input
    holder, cls = attributes.holder_of(tree, call, calls), tree.scope(call)
    build = attributes.method_of(cst.ensure_type(cls, cst.ClassDef), "build")
    defined = sum("build" in e.slots for e in layer.cls.lineage() if isinstance(e, Class))
    # A model that has no `build` of its own builds its layers when it is told to build.
    is_told = any(e.endswith("Model") for e in bases) and _BUILT_BY_HAND.search(tree.bare)
    if defined != bool(build) or len(parameters) < 2 or (is_told and not build):
        raise NoFixError("")
    own = nodes.parameter_names(build) if build else [parameters[0], "input_shape"]
    if len(own) != 2 or own[0] != parameters[0] or (build and tree.bindings(build, own[1])[1:]):
        raise NoFixError("")
    first = nodes.statements((build or call).body)[0]
    return replace(
        holder.destination(),
        scope=build or cls,
        indent=layout.indent_of(tree, first),
        place=partial(_append, tree, build) if build else partial(_write, tree, call),
        where="in `build`",
        require=partial(holder.require, ready_in=("__init__", "build")),
        stand_in=InputSizes(tree, call, own[1]).stand_in,
        changes=_CHANGES,
    )


def _append(tree: Tree, build: cst.FunctionDef, lines: str) -> list[Edit]:
    """Keras 3 takes no weight once the layer is marked as built."""
    statements = nodes.statements(build.body)
    if marks := list(takewhile(_marks_as_built, reversed(statements))):
        return layout.insert_before(tree, marks[-1], lines)
    if isinstance(statements[-1], cst.Pass):
        return [tree.replace(statements[-1], lines.strip())]
    return layout.insert_after(tree, statements[-1], lines)


def _marks_as_built(statement: cst.CSTNode) -> bool:
    is_set = nodes.dotted(target_of(statement)).endswith(".built")
    return is_set or {"super", "build"} <= nodes.words(statement)


def _write(tree: Tree, call: cst.FunctionDef, lines: str) -> list[Edit]:
    owner = nodes.parameter_names(call)[0]
    header = f"{layout.indent_of(tree, call)}def build({owner}, input_shape):\n"
    return [tree.insert(layout.head(tree, call), text) for text in (header, lines, "\n")]

"""What the trace found the names in a piece of code to stand for."""

from __future__ import annotations

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Activation, Context
from loopfix.facts.queries import settled
from loopfix.facts.values import UNKNOWN, Class, Scope, Symbol, Value
from loopfix.repairs.choice import NoFixError
from loopfix.source.chunk import chunk_at
from loopfix.source.tree import Tree
from loopfix.specs.makers import KERAS_BASES


def value_of(activation: Activation, name: str) -> Value:
    owner = activation.scope.owner_of(name)
    return settled(owner.slots.get(name, UNKNOWN)) if owner else UNKNOWN


def written(tree: Tree, args: Arguments, parameter: str) -> cst.CSTNode | None:
    """The expression that a call gives for a parameter."""
    site = args.where(parameter)
    return tree.find(site) if site else None


def is_at(tree: Tree, site: Site, node: cst.CSTNode) -> bool:
    """Whether a site, which may lie in any file, is this node."""
    return tree.holds(site) and tree.find(site) is node


def is_keras(cls: Class) -> bool:
    return any(base.startswith(KERAS_BASES) for base in cls.foreign_bases())


def _name_for(activation: Activation, library: str, usual: str) -> str:
    """What the code calls a library's module; empty if it has no such name."""
    scope: Scope | None = activation.scope
    shadowed: set[object] = set()
    while scope:
        for name, value in sorted(scope.slots.items(), key=lambda slot: slot[0] != usual):
            value = settled(value)
            if isinstance(value, Symbol) and value.name == library and name not in shadowed:
                return str(name)
        shadowed.update(scope.slots)
        scope = scope.parent
    is_used = library == "tf" and chunk_at(activation.chunk).mentions(frozenset(["tf."]))
    return usual if is_used and usual not in shadowed else ""


def tensorflow_name(activation: Activation) -> str:
    return _name_for(activation, "tf", "tf")


def needed_tensorflow_name(ctx: Context) -> str:
    if name := tensorflow_name(ctx.activation):
        return name
    raise NoFixError("TensorFlow's module has no name in this file")


def ops_name(ctx: Context) -> str:
    """For an op that TensorFlow and `keras.ops` name alike."""
    if not tensorflow_name(ctx.activation):
        if name := _name_for(ctx.activation, "keras.ops", "ops"):
            return name
        if name := _name_for(ctx.activation, "keras", "keras"):
            return f"{name}.ops"
    return needed_tensorflow_name(ctx)


def is_keras_ops(ctx: Context) -> bool:
    """Whether `ops_name` is that of `keras.ops`."""
    return ops_name(ctx) != tensorflow_name(ctx.activation)

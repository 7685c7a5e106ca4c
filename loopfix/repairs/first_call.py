"""Make a variable on a method's first call, where only an argument can tell its size."""

from __future__ import annotations

import libcst as cst

from loopfix.facts.events import VariableMade
from loopfix.facts.repairs import Candidate, Intent
from loopfix.facts.values import Instance
from loopfix.repairs import attributes, layout, style
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.meanings import is_keras
from loopfix.source import nodes
from loopfix.source.tree import Tree, locate, target_of, value_in

_INTENT = Intent(changes="it is sized by the first call, and all later ones share it")


def repair(event: VariableMade) -> Candidate:
    """A Keras layer takes no weight after `build`, so this is for other classes."""
    tree, call = locate(event.site)
    statement, method, running = tree.statement(call), tree.scope(call), event.ctx.activation
    owner, target = running.receiver, target_of(statement)
    is_own = isinstance(owner, Instance) and not is_keras(owner.cls) and not event.ctx.frame
    if not is_own or not target or not isinstance(method, cst.FunctionDef):
        raise NoFixError("")
    is_plain = statement in nodes.statements(method.body) and layout.is_alone(tree, statement)
    is_variable = event.maker.kind in ("variable", "weight")
    if not is_plain or not is_variable or value_in(statement) is not call:
        raise NoFixError("")
    home, name = attributes.in_initializer(tree, method, [running]), nodes.dotted(target)
    old = layout.indent_of(tree, statement)
    if isinstance(target, cst.Name) and home.attribute:
        kept = f"{home.owner}.{home.attribute(name, set())}"
        alias, starts = f"{old}{name} = {kept}\n", []
    elif name.rpartition(".")[0] == home.owner:
        kept, alias, starts = name, "", _other_stores(tree, target, tree.scope(method))
    else:
        raise NoFixError("")
    if any(tree.scope(e) is not home.scope or nodes.dotted(value_in(e)) != "None" for e in starts):
        raise NoFixError("")
    start, end = (
        layout.line_start(tree, tree.start(statement)),
        layout.line_end(tree, tree.end(statement)),
    )
    creation = layout.rendered(tree, start, end, [tree.replace(target, kept)]).removesuffix("\n")
    guarded = layout.reindented(creation, old, old + style.block_indent(tree))
    edits = [] if starts else home.place(f"{home.indent}{kept} = None\n")
    edits.append(tree.edit(start, end, f"{old}if {kept} is None:\n{guarded}\n{alias}"))
    claims = (tree.claim(home.scope, kept),)
    return Candidate(f"create `{kept}` on the first call", tuple(edits), claims, _INTENT)


def _other_stores(tree: Tree, target: cst.CSTNode, cls: cst.CSTNode) -> list[cst.CSTNode]:
    stores = (each for each in tree.attributes_set if nodes.dotted(each) == nodes.dotted(target))
    return [tree.statement(e) for e in stores if e is not target and tree.is_within(e, cls)]

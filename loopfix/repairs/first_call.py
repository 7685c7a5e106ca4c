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
from loopfix.source.tree import locate, target_of, value_in

_INTENT = Intent(changes="it is sized by the first call, and all later ones share it")


def repair(event: VariableMade) -> Candidate:
    """Keras takes no weight after `build`, so this is for other classes."""
    tree, call = locate(event.site)
    statement, method, running = tree.statement(call), tree.scope(call), event.ctx.activation
    owner, target = running.receiver, target_of(statement)
    is_own = isinstance(owner, Instance) and not is_keras(owner.cls) and not event.ctx.frame
    if not is_own or not isinstance(target, cst.Name) or not isinstance(method, cst.FunctionDef):
        raise NoFixError("")
    is_plain = statement in nodes.statements(method.body) and layout.is_alone(tree, statement)
    if not is_plain or value_in(statement) is not call or event.maker.kind != "variable":
        raise NoFixError("")
    home = attributes.in_initializer(tree, method, [running])
    assert home.attribute
    kept = f"{home.owner}.{home.attribute(nodes.dotted(target), set())}"
    old = layout.indent_of(tree, statement)
    new, start = old + style.block_indent(tree), layout.line_start(tree, tree.start(statement))
    end = layout.line_end(tree, tree.end(statement))
    creation = layout.rendered(tree, start, end, [tree.replace(target, kept)]).removesuffix("\n")
    lines = f"{old}if {kept} is None:\n{layout.reindented(creation, old, new)}\n"
    edits = [
        *home.place(f"{home.indent}{kept} = None\n"),
        tree.edit(start, end, f"{lines}{old}{nodes.dotted(target)} = {kept}\n"),
    ]
    claims = (tree.claim(home.scope, kept),)
    return Candidate(f"create `{kept}` on the first call", tuple(edits), claims, _INTENT)

"""Move a create-once guard, with its creation, above the AutoGraph loops of its function."""

from __future__ import annotations

import libcst as cst

from loopfix.facts.events import VariableMade
from loopfix.facts.repairs import Candidate, Visit
from loopfix.repairs import layout
from loopfix.repairs.choice import NoFixError
from loopfix.source import nodes
from loopfix.source.tree import locate


def repair(event: VariableMade, store: Visit) -> Candidate:
    tree, node = locate(store.site)
    loops = [
        tree.parents[tree.find(frame.site)]
        for frame in event.ctx.frames()
        if frame.is_autograph and frame.ctx.activation is store.ctx.activation
    ]
    between = [
        each
        for each in tree.ancestors(node)
        if isinstance(each, cst.BaseCompoundStatement) and each not in loops
        if loops and tree.is_within(each, loops[-1])
    ]
    guard = between[0] if len(between) == 1 else None
    if not isinstance(guard, cst.If) or guard.orelse:
        raise NoFixError("its guard is not a plain `if` directly in the loop")
    if not all(isinstance(each, cst.Assign) for each in nodes.statements(guard.body)):
        raise NoFixError("its guard does more than create it")
    passed = (tree.start(loops[-1]), tree.start(guard))
    for name in nodes.names_used(guard):
        if tree.is_bound_in(tree.scope(guard), name.value, passed):
            raise NoFixError(f"its guard reads `{name.value}`, which the loop binds")
    lines = layout.lifted(tree, guard, layout.indent_of(tree, loops[-1]))
    edits = (*layout.insert_before(tree, loops[-1], lines), *layout.removals(tree, [guard]))
    return Candidate(
        "move the guard above the loop", edits, claims=tuple(layout.block_claims(tree, [guard]))
    )

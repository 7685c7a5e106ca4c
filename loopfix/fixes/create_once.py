"""Move a create-once guard, with its creation, above the AutoGraph loops of its function."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis.events import VariableMade
from loopfix.core.findings import Fix
from loopfix.fixes import changes, layout
from loopfix.fixes.choice import NoFixError
from loopfix.fixes.route import Spot
from loopfix.fixes.tree import locate
from loopfix.source import nodes


def fix(event: VariableMade, store: Spot) -> Fix:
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
        if changed := changes.first_changed(tree, name, [passed]):
            raise NoFixError(f"its guard reads `{changed}`, which the loop changes first")
    lines = layout.lifted(tree, guard, layout.indent_of(tree, loops[-1]))
    edits = (*layout.insert_before(tree, loops[-1], lines), *layout.removals(tree, [guard]))
    return Fix(
        "move the guard above the loop", edits, claims=tuple(layout.block_claims(tree, [guard]))
    )

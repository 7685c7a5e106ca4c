"""An eager loop that makes an object, updates it once, and drops it before anything reads that."""

from __future__ import annotations

import builtins
from itertools import dropwhile, takewhile

import libcst as cst

from loopfix.facts.events import VariableMade
from loopfix.facts.flow_events import UpdatedOnce
from loopfix.models import loop_names
from loopfix.models.tracer import Tracer
from loopfix.source import nodes
from loopfix.source.memo import by_node

# With one of these, each pass may be a trial of its own.
_RESTARTS = frozenset("set_weights assign load_weights restore clear_session".split())


def note(t: Tracer, event: VariableMade) -> None:
    name = event.site.name_given
    loops = loop_names.own_loops(t, name) if name.isidentifier() else []
    if not loops or loops[-1] is not t.ctx.loops[-1]:
        return
    loop = loops[-1]
    update = _last_use(loop.site.node, event.site.node, name)
    # To read an optimizer does not make its memory last.
    is_optimizer = event.maker.kind == "optimizer"
    if update and (is_optimizer or not _calls_helper_after(loop.site.node, update)):
        is_steady = _trains_older(loop.site.node)
        t.emit(UpdatedOnce(event.site.at(update), t.ctx, t.mode, event, loop, is_steady))


@by_node
def _last_use(loop: cst.CSTNode, creation: cst.CSTNode, name: str) -> cst.Call | None:
    """The call that ends a pass's use of a name, if it has only served a gradient before."""
    body = loop_names.body_of(loop)
    users = [each for each in body if name in map(nodes.dotted, nodes.names_used(each))]
    if len(users) < 2 or not isinstance(users[0], cst.Assign) or users[0].value is not creation:
        return None
    if name in nodes.words(creation):  # it takes over from the last pass
        return None
    *between, last = users[1:]
    is_for_gradient = all(_is_for_gradient(each) for each in between)
    call = last.value if isinstance(last, cst.Expr) else None
    may_leave = any(isinstance(each, (cst.Break, cst.Return)) for each in nodes.walk(loop))
    return call if isinstance(call, cst.Call) and is_for_gradient and not may_leave else None


def _calls_helper_after(loop: cst.CSTNode, update: cst.Call) -> bool:
    """A function of the project's may read a name as a global, or from its closure."""
    later = dropwhile(lambda each: update not in nodes.walk(each), loop_names.body_of(loop))
    parts = (part for each in list(later)[1:] for part in nodes.walk(each))
    callees = (each.func for each in parts if isinstance(each, cst.Call))
    return any(isinstance(e, cst.Name) and not hasattr(builtins, e.value) for e in callees)


def _is_for_gradient(statement: cst.CSTNode) -> bool:
    word = "GradientTape" if isinstance(statement, cst.With) else "gradient"
    return word in nodes.words(statement) and "append" not in nodes.words(statement)


@by_node
def _trains_older(loop: cst.CSTNode) -> bool:
    """Whether it asks for gradients, and all are for what the loop neither binds nor resets."""
    sources = nodes.words_given_to(loop, "gradient", 1)
    is_steady = sources.isdisjoint(loop_names.rebound_in(loop))
    # A call whose result is dropped may reset the weights, or pick others.
    before = takewhile(lambda each: not _is_for_gradient(each), loop_names.body_of(loop))
    is_steady &= not any(isinstance(e, cst.Expr) and "print" not in nodes.words(e) for e in before)
    return bool(sources) and is_steady and _RESTARTS.isdisjoint(nodes.words(loop))

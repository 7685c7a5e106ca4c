"""Trace a program for a proof, as a survey says."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from loopfix.core.findings import Options
from loopfix.core.sites import Site
from loopfix.facts.arguments import unseen_arguments
from loopfix.facts.dialect import Dialect
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Log, Role
from loopfix.facts.values import UNKNOWN, Class, Function, Instance, Value
from loopfix.interpreter import havoc, modules
from loopfix.models import functions
from loopfix.models.hooks import TensorFlowTracer
from loopfix.models.tracer import Tracer
from loopfix.project.fixing.proof_plan import Start, Survey
from loopfix.project.tracing.roots import call_method, root_context
from loopfix.source.imports import Resolver

_ENOUGH_STEPS = 10**9  # a proof is bounded by its depth
_STEPS_PER_FIX = 300
_LAST_CHANCE = 15_000
_WITHIN_REACH = (Shared.OBJECTS, Shared.COLLECTIONS, Shared.FILES, Shared.ENVIRONMENT)


def log_of(
    survey: Survey, resolver: Resolver, options: Options, dialect: Dialect, depth: int
) -> Log:
    """Raises TooLongError if the trace must go less deep."""
    t = TensorFlowTracer(resolver.workspace.source(survey.entry), resolver, options, dialect, depth)
    t.wanted = set(survey.wanted) if depth > 1 else {w for f in survey.edited for w in f.split(".")}
    t.kept_writes, t.steps_left = survey.kept_writes, _ENOUGH_STEPS
    assert t.recorder
    t.recorder.most_steps += _STEPS_PER_FIX * survey.fixes + _LAST_CHANCE * (depth == 1)
    for path in dict.fromkeys(
        [*(f for f in survey.edited_files if f != survey.entry), survey.entry]
    ):
        name = "__main__" if path == survey.entry and survey.is_script else "module"
        modules.run_in_full(t, resolver.workspace.source(path), name)
    if depth == 1 and not survey.is_script:  # a library's definitions cost the same at any depth
        t.recorder.most_steps += t.recorder.spent
    scopes = [t.modules[path] for path in (survey.entry, *survey.edited_files)]
    ctx, site = root_context(t, scopes[0])
    with t.within(ctx._replace(root=(survey.entry, ""))):
        handed_over = [
            Start(path, "", name)
            for path in survey.edited_files
            for name in sorted(survey.edited)
            if (t.modules[path], name) in t.escaped_names
        ]
        t.notes.started |= not survey.is_script
        _call_escaped(t, survey, site)
        for scope in scopes:
            t.notes.observe(scope)
        for start in dict.fromkeys([*survey.starts, *handed_over]):
            with t.and_undo():
                _trace_start(t, survey, start, site)
                _call_escaped(t, survey, site)
    return t.recorder.log


def _trace_start(t: Tracer, survey: Survey, start: Start, site: Site) -> None:
    scope = modules.load(t, start.path)
    subject = t.force(scope.slots.get(start.owner or start.name, UNKNOWN))
    with _callers_act(t, site):
        for path in survey.edited_files if survey.read_on_import else ():
            havoc.havoc_names(t, site, t.modules[path], survey.read_on_import)
    t.notes.started = True
    if not isinstance(subject, Class):
        _call_unseen(t, survey, site, partial(t.call, subject, unseen_arguments(site)))
        return
    with t.notes.call("construct", site, {}, Role.OBJECT):
        instance = t.call(subject, unseen_arguments(site))
    if isinstance(instance, Instance) and start.name != "__init__":
        with _callers_act(t, site):
            havoc.havoc(t, site, [instance])
        _call_unseen(t, survey, site, partial(call_method, t, instance, start.name, site))
    t.notes.observe(instance)
    # Its other methods are starts of their own, if they matter.
    t.escaped = {key: None for key in t.escaped if key[1] is not instance}


@contextmanager
def _callers_act(t: Tracer, site: Site) -> Iterator[None]:
    """Before a call, its unseen caller may change all that it can reach.

    Only a script sets TensorFlow up, and the project's scripts that do so are traced themselves.
    """
    with t.notes.call("call", site, {}, Role.OPAQUE):
        t.notes.writes(_WITHIN_REACH)
        havoc.havoc(t, site, [])
        yield


def _call_unseen(t: Tracer, survey: Survey, site: Site, call: Callable[[], Value]) -> None:
    """Twice, if one call may leave something for the next."""
    for _ in range(1 if survey.is_local else 2):
        with t.notes.call("start", site, {}, Role.OBJECT):
            inside = t.ctx
            if t.mode == "graph":
                inside = t.in_block(inside, "placement", "", t.notes.term())
            elif survey.lasts:
                inside = inside._replace(traced=functions.new_trace(t, "unseen", site))
            with t.within(inside):
                result = call()
            t.notes.observe(result)
            with t.notes.call("call", site, {0: result}, Role.OPAQUE):
                havoc.havoc(t, site, [result])


def _call_escaped(t: Tracer, survey: Survey, site: Site) -> None:
    """Unseen code may call each edited function that it was given, or that was only defined."""
    done: set[tuple[Function, Instance | None]] = set()
    while pending := [key for key in _uncalled(t, survey) if key not in done]:
        function, instance = pending[0]
        done.add(pending[0])
        if instance:
            _call_unseen(t, survey, site, partial(call_method, t, instance, function.name, site))
        elif not function.owner:
            callee = function.decorated or function
            _call_unseen(t, survey, site, partial(t.call, callee, unseen_arguments(site)))
        if len(done) > len(survey.edited) * 4:
            t.notes.gap(f"`{function.name}` is handed to unseen code too often to follow")
            break
    t.escaped.clear()
    t.defined.clear()


def _uncalled(t: Tracer, survey: Survey) -> list[tuple[Function, Instance | None]]:
    """One that is defined again beside itself may be called after its names have been rebound."""
    defined = [each for each in t.defined if each.full_name in survey.edited]
    twins = Counter((each.site.node, each.closure) for each in defined if each.name != "lambda")
    idle = [
        (each, None)
        for each in defined
        if (each.closure is not each.closure.module and each.site.node not in t.entered)
        or (twins[each.site.node, each.closure] > 1 and each.decorated is not each)
    ]
    return [*(key for key in t.escaped if key[0].full_name in survey.edited), *idle]

"""The tracer, with TensorFlow's answer to each question that the interpreter asks."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.call_events import Recursed
from loopfix.facts.context import (
    Activation,
    ConditionKind,
    Context,
    FrameMark,
    PythonLoop,
    VariableScope,
)
from loopfix.facts.events import Discarded, How, Misuse, PythonNeed
from loopfix.facts.flow_events import BranchesTraced, Exit
from loopfix.facts.gradient_events import TapeUsed
from loopfix.facts.marks import NAMED
from loopfix.facts.queries import (
    const_of,
    is_handle,
    is_number,
    is_plain,
    is_tensor,
    leaves,
    marks_of,
)
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Term
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Function,
    Handle,
    Holder,
    Instance,
    Items,
    Method,
    Plain,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter import havoc
from loopfix.interpreter.machine import Flow
from loopfix.models import (
    autograph,
    branches,
    budget,
    callbacks,
    command_lines,
    dispatch,
    evidence,
    keras_attributes,
    numpy_syntax,
    python_flow,
    python_uses,
    records,
    sessions,
    starts_missing,
    state,
    structures,
    subclasses,
    tensor_syntax,
    tensors,
    updates,
    variables,
)
from loopfix.models.structures import Dataset
from loopfix.models.tracer import Tracer
from loopfix.specs import lookup, set_up
from loopfix.specs.names import CONSTANTS, canonical

# What a snippet means by a name that it never binds.
_CUSTOMARY = {"tf": "tensorflow", "np": "numpy", "xrange": "builtins.range"}
_RESETS = re.compile("reset|clear|graph|reuse")
_STATIC_ATTRIBUTES = frozenset(["shape", "dtype", "get_shape", "name", "op", "device", "graph"])
# Under these, the rules say less than they would of the same code on its own.
_HIDING: tuple[ConditionKind, ...] = ("try", "expected", "wrapper", "probe")


class TensorFlowTracer(Tracer):
    def symbol(self, path: str) -> Value:
        name = canonical(path)
        if name in CONSTANTS:
            return NONE if CONSTANTS[name] is None else Const(CONSTANTS[name])
        # Flags are the program's own settings, whichever library holds them.
        if ".FLAGS" in name:
            return command_lines.flag(self, name) or Symbol(path, f"flags.{name}")
        return Symbol(path, name)

    def unbound_name(self, name: str, stars: Sequence[Value]) -> Value | None:
        if name in _CUSTOMARY:
            return self.symbol(_CUSTOMARY[name])
        for star in reversed(stars):
            if isinstance(star, Symbol) and star.is_tensorflow:
                path = f"{star.path}.{name}"
                if path.startswith("tensorflow") or lookup.parameters_of(canonical(path), None):
                    return self.symbol(path)
        return None

    def acts_on_import(self, path: str) -> bool:
        parts = self.resolver.imported_files(path) if path.endswith("__init__.py") else ()
        texts = map(self.resolver.workspace.text, (path, *parts))
        return any(map(set_up.call_pattern().search, texts))

    def call_library(self, callee: Value, args: Arguments) -> Value | None:
        result = dispatch.call(self, callee, args) or evidence.call(self, callee, args)
        if (
            self.recorder
            and isinstance(callee, Symbol)
            and callee.name.startswith(("re.", "fnmatch."))
        ):
            python_uses.note_names(self, *args.values())
        if self.ctx.traced and isinstance(callee, Symbol):
            self.ctx.traced.needs_python |= marks_of(*_options(callee, args, result))
        return result

    def call_implicitly(self, callee: Value, args: Arguments) -> Value:
        return self.call_back(callee, args, self.ctx.converted and None)

    def new_object(self, cls: Class, args: Arguments) -> Value | None:
        if cls.foreign_bases() != ["typing.NamedTuple"]:
            return None
        if set(cls.special_methods()) - {"__repr__", "__str__"}:  # it is no plain tuple
            return havoc.opaque_call(self, args.site, UNKNOWN, args.bound())
        return records.new_tuple(self, cls.fields(), args)

    def constructed(self, instance: Instance, args: Arguments) -> None:
        if not self.ctx.assumed and not self.loading:
            self.trace.classes_used.add(instance.cls.key)
        subclasses.note_config(self, instance, args)
        # It also owns the layers that are built in its argument list.
        given = (leaf for value in args.values() for leaf in leaves(value))
        parts = [each.born for each in given if isinstance(each, (Handle, Instance))]
        wraps = bool(args.started) and any(born > args.started for born in parts)
        variables.adopt(self, instance, args.started if wraps else instance.born)

    def refusal(self, function: Function, args: Arguments) -> str:
        return budget.refusal(self, function, args)

    def entering(self, activation: Activation, run: Callable[[], None]) -> None:
        function, ctx = activation.function, self.ctx
        assert function
        if not self.loading:
            self.note_entered(function)
            is_sure = not (self.recorder or ctx.assumed or ctx.is_under(*_HIDING))
            if is_sure and not any(isinstance(e, Unknown) for e in activation.scope.slots.values()):
                self.trace.called.add(function.key)
        if self.recorder and function.name == "build" and activation.receiver and not ctx.lifted:
            self.use(activation.receiver, How.INSPECTED, function.site, Term("build"))
        if ctx.frame and ctx.frame.ctx.activation is activation.caller:
            ctx.frame.bodies.append(activation)
        inherited, own = ctx.converted, function.ctx.converted
        converted = True if inherited or own else None if None in (inherited, own) else False
        converted = False if ctx.never_converted else converted
        habit = ctx.root and budget.habit(self, function, activation.scope.slots.values())
        news = len(self.trace.events), len(self.opened)
        with self.within(ctx if converted is inherited else ctx._replace(converted=converted)):
            run()
        branches.note_returns(self, activation)
        if habit and not ctx.replay and news == (len(self.trace.events), len(self.opened)):
            self.idle_calls[habit] += 1

    def lost_sight(self, site: Site, reason: str, callee: Value) -> None:
        for frame in self.ctx.frames():
            frame.may_set_shapes = True
        if self.ctx.frame and not self.ctx.replay:
            self.trace.stops.append((site, reason))
        if not isinstance(callee, (Method, Symbol)) or _RESETS.search(callee.name):
            variables.forget_names(self)
        if isinstance(callee, Function) or (isinstance(callee, Symbol) and callee.is_tensorflow):
            variables.note_name(self, None, None)  # it may make what `AUTO_REUSE` will find

    def attribute(self, base: Value, name: str, site: Site) -> Value | None:
        if isinstance(base, Tensor):
            python_uses.note_attribute(self, base, name, site)
            return tensor_syntax.attribute(self, base, name, site)
        if isinstance(base, Plain) and name in _STATIC_ATTRIBUTES:
            state.release(self, site)  # another array in its place may well have the same
        if name == "name" and isinstance(base, (Unknown, Handle)):
            self.notes.reads([Shared.NAMES])  # it may be a variable or a layer
            if isinstance(base, Unknown):
                marks = frozenset(mark for mark in base.marks if not isinstance(mark, FrameMark))
                return Method(base, name, marks | {NAMED})
        if found := keras_attributes.get(self, base, name, site):
            return found
        if isinstance(base, Decorated) and name == "python_function":
            return base.callee
        if isinstance(base, VariableScope) and name == "reuse":
            return base.state.slots["reuse"]
        return None if isinstance(base, (Handle, Class, Function)) else _of_data(base, name)

    def item(self, base: Value, parts: list[Value], site: Site) -> Value | None:
        if isinstance(base, Tensor):
            if base.shape == () and any(is_tensor(e) or _picks(e) for e in parts):
                self.misfit("index", base, site)
            if is_tensor(base):
                python_uses.note_index(self, parts, site)
            return tensor_syntax.sliced(self, base, parts, site)
        if (
            self.evidence
            and isinstance(base, Seq)
            and base.shape_of
            and type(const_of(parts[0])) is int
        ):
            return Plain("data").changed(size_of=(base.shape_of, const_of(parts[0])))
        if self.ctx.traced and not is_plain(base):
            self.ctx.traced.needs_python |= marks_of(*parts)
        if isinstance(base, Method) and base.name.endswith(("variables", "weights")):
            self.use(base.receiver, How.INSPECTED, site, Term("by position"))
        if not isinstance(base, Holder) and any(map(python_uses.is_operand, parts)):
            if self.evidence and self.evidence.shows("tensor index", site) and len(parts) == 1:
                index = site.at(getattr(site.node.slice[0].slice, "value", site.node))
                self.needs_value("index", parts[0], site, index)
            return tensors.make(self, "slice", site, [base, *parts], kind="nest")
        return None

    def items(self, value: Value) -> Items | None:
        if isinstance(value, Tensor):
            return Items((tensors.part_of(value),), exact=False)
        if isinstance(value, Dataset):
            return Items(
                (structures.fed(self, "get_next", value.site, value.element),), exact=False
            )
        return None

    def operator(self, name: str, operands: list[Value], site: Site) -> Value | None:
        starts_missing.note_operands(self, operands, site)
        python_uses.note_operands(self, operands, site)
        if name == "Modulo":
            state.note_schedule(self, operands[0], operands[1], site)
        builds = any(map(python_uses.is_operand, operands))
        return tensor_syntax.operator(self, name, site, operands) if builds else None

    def typed(self, result: Plain, operation: str, operands: list[Value]) -> Plain:
        return numpy_syntax.typed(result, operation, operands)

    def misfit(self, use: Misuse, value: Value, site: Site, count: int = 0) -> None:
        callbacks.note_misfit(self, use, value, site, count)

    def compared(self, name: str, left: Value, right: Value, site: Site) -> Value | None:
        if self.ctx.traced:
            self.ctx.traced.compared.update((left, right))
        return python_uses.compared(self, name, left, right, site)

    def needs_value(self, need: PythonNeed, value: Value, site: Site, operand: Site) -> bool:
        return python_uses.needs_value(self, need, value, site, operand)

    def staged(self, name: str, operands: list[Value], site: Site) -> Value:
        if name == "IfExp":
            return branches.staged_choice(self, site, *operands)
        if isinstance(site.node, cst.BooleanOperation) and self.ctx.converted:
            self.emit(BranchesTraced(site, self.ctx, self.mode, [], operands[0]))
        return python_uses.staged(self, name, operands, site)

    def staged_loop(self, node: cst.For | cst.While, subject: Value) -> Flow | None:
        return autograph.staged_loop(self, node, subject)

    def staged_if(self, node: cst.If, test: Value, arms: list[Callable[[], Flow]]) -> Flow:
        return branches.staged_if(self, node, test, arms)

    def exits(self, node: cst.Break | cst.Return | cst.Raise) -> None:
        python_flow.note_exit(self, node)

    def asserted(self, site: Site) -> None:
        if self.ctx.converted is not False:
            self.emit(Exit(site, self.ctx, self.mode, "assert"))

    def tested_again(self, loop: PythonLoop, node: cst.While, test: Value) -> None:
        python_flow.note_test(self, loop, node, test)

    def looping(self, loop: PythonLoop, run: Callable[[], Flow]) -> Flow:
        return python_flow.looping(self, loop, run)

    def recursed(self, running: Activation, site: Site) -> None:
        self.emit(Recursed(site, self.ctx, self.mode, running))

    def updated(self, node: cst.AugAssign, old: Value) -> None:
        python_flow.note_update(self, node, old)
        # Only TensorFlow 1's reference variables take `+=` as any tensor does.
        if isinstance(old, Variable) and (self.mode != "graph" or self.dialect.only_tf2):
            self.use(old, How.WRITTEN, self.site(node))

    def read_unbound(self, name: str, site: Site) -> None:
        starts_missing.note_read(self, name, site)

    def captured(self, holder: Holder, key: Hashable, value: Value, site: Site) -> None:
        state.note_captured(self, holder, key, value, site)

    def repeats_surely(self) -> bool:
        return self.mode == "graph"

    def enter_block(self, manager: Value, site: Site) -> tuple[Context, Value] | None:
        if isinstance(manager, Handle) and manager.kind == "session":
            return sessions.enter_session(self, manager)
        if isinstance(manager, Handle) and manager.kind == "tape":
            self.emit(TapeUsed(site, self.ctx, self.mode, manager, "enter"))
            return self.in_block(self.ctx, "tape", "GradientTape", manager.term), manager
        return (self.ctx, manager) if is_handle(manager, "library") else None

    def discarded(self, value: Value, node: cst.CSTNode, is_unread: Callable[[], bool]) -> None:
        if not isinstance(value, Tensor) or not value.updates:
            return
        if (value.site.node is node or updates.is_only_returned(value, node)) and is_unread():
            self.emit(Discarded(self.site(node), self.ctx, self.mode, value))

    def stored(self, holder: Holder, key: Hashable, added: Value, site: Site) -> None:
        state.note_store(self, holder, key, added, site)
        if self.recorder and isinstance(holder, Instance):
            subclasses.check_attribute(self, holder, key, added)

    def attribute_set(self, base: Value, name: str) -> None:
        if name == "shape" and isinstance(base, Plain):
            base.shape = None
        if isinstance(base, Symbol):
            command_lines.forget_flag(self, name)
        if name == "_reuse" and isinstance(base, VariableScope):
            self.heap.write(base.state, "reuse", UNKNOWN)
        if name == "seed" and (is_handle(base, "graph") or isinstance(base, Unknown)):
            self.notes.writes([Shared.SEED])

    def loaded(self, holder: Holder, key: Hashable, value: Value, site: Site) -> Value:
        return state.note_read(self, holder, key, value, site)

    def consumed(self, source: Holder, value: Value, site: Site) -> Value:
        return state.note_taken(self, source, value, site)


def _options(callee: Symbol, args: Arguments, result: Value | None) -> list[Value]:
    """The arguments that an op may take as fixed attributes, where no record names those."""
    if not result:  # a summary's step is none
        return [value for name, value in args.bound().items() if name != "step"]
    if not callee.name.startswith("keras."):
        return []
    data = (args.first(), *result.must_agree) if isinstance(result, Tensor) else ()
    return [value for value in args.values() if value not in data]


def _picks(index: Value) -> bool:
    return is_number(index) or (isinstance(index, Seq) and index.kind == "slice")


def _of_data(base: Value, name: str) -> Value | None:
    if isinstance(base, Seq) and base.kind == "shape":
        if name in ("ndims", "rank"):
            return Const(len(base.items.values)) if base.items.exact else Plain("data")
        if name == "dims":
            return base
    if isinstance(base, (Const, Plain)) and name == "value" and base is not NONE:
        return base
    if isinstance(base, Plain) and name in ("shape", "size", "ndim", "T", "dtype"):
        return numpy_syntax.attribute(base, name)
    if name in _STATIC_ATTRIBUTES and not isinstance(base, Holder) and base.marks:
        marks = frozenset(mark for mark in marks_of(base) if not isinstance(mark, FrameMark))
        return Method(base, name, marks)
    return None

"""The names that an AutoGraph loop must carry, and that are unset or None before it."""

from __future__ import annotations

from collections.abc import Iterable

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.context import Activation, Frame, Slot
from loopfix.facts.flow_events import NoStart, Unset
from loopfix.facts.graph import feeding, tensors_of, walk
from loopfix.facts.queries import is_none, is_same, is_tensor, leaves, options_of
from loopfix.facts.values import ABSENT, Const, Scope, Tensor, Value
from loopfix.models.tracer import Tracer
from loopfix.source import nodes

Missing = dict[Slot, tuple[str, NoStart | None]]
_SUMS = ("add", "bitor", "logical_or", "bitwise_or")
_PRODUCTS = ("multiply", "matrixmultiply", "matmul", "matvec", "einsum")
_COPIES = ("identity", "constant", "convert_to_tensor", "cast", "stop_gradient")
_OPS = ("tf.", "ops.", "keras.ops.", "K.", "abs", "min", "max")
_OPEN = "\0"  # in the form of some code: what it does with zero is not known
_SIGNED = ("minus", "negative", "subtract", "log")
_MAGNITUDES = frozenset(
    """abs square power pow squared_difference norm l2_loss reduce_std reduce_variance relu size
    count_nonzero exp sigmoid softmax softplus""".split()
)


def begin(
    t: Tracer, frame: Frame, starts: dict[Slot, Value], targets: dict[Slot, list[cst.CSTNode]]
) -> Missing:
    missing: Missing = {}
    for (holder, key), start in starts.items():
        if (start is ABSENT and isinstance(holder, Scope)) or is_none(start):
            name = t.site(targets[holder, key][0]).brief
            frame.unset[name] = [t.site(each) for each in targets[holder, key]]
            t.notes.doubts(f"the loop would carry `{name}`, which may not be set before it")
            mark = None if start is ABSENT or t.recorder else NoStart(name, frame)
            missing[holder, key] = name, mark
            if mark:
                t.heap.write(holder, key, Const(None, frozenset([mark])))
    return missing


def note_read(t: Tracer, name: str, site: Site) -> None:
    for frame in t.ctx.frames():
        if name in frame.unset and frame.ctx.activation is t.ctx.activation:
            t.emit(Unset(site, t.ctx, t.mode, "read", name, frame))
    call, body_of = t.ctx.activation, t.ctx.frame
    is_outer = call.function and call.function.closure.owner_of(name)
    if body_of and body_of.is_loop and call in body_of.bodies and is_outer:
        t.emit(Unset(site, t.ctx, t.mode, "rebound", name, body_of))


def note_operands(t: Tracer, operands: Iterable[Value], site: Site) -> None:
    """An operator cannot compute with the None that a name has on the first pass."""
    for mark in (mark for each in operands if is_none(each) for mark in each.marks):
        if isinstance(mark, NoStart):
            t.emit(Unset(site, t.ctx, t.mode, "read", mark.name, mark.frame, is_none=True))


def end(
    t: Tracer, frame: Frame, loop: cst.For | cst.While, missing: Missing, finals: dict[Slot, Value]
) -> None:
    """The current TensorFlow makes up zeros for such a name, but only in a loop over tensors."""
    for slot, (name, mark) in missing.items():
        values = (each for option in options_of(finals[slot]) for each in _arms(option))
        typed = next(
            (each for each in values if is_tensor(each) and (each.dtype or each.shape == ())), None
        )
        if typed and not (mark and mark.tests):
            frame.zero_starts[name] = typed
        is_shown = t.evidence and t.evidence.variable == name and "no start" in t.evidence.signs
        is_set = any(type(leaf) is Tensor for leaf in leaves(finals[slot], certain=True))
        if not is_set and not is_shown:
            continue
        if frame.over != "tensors" or t.dialect.only_tf1 or is_shown:
            site = frame.unset[name][0]
            t.emit(Unset(site, t.ctx, t.mode, "carried", name, frame, is_none=bool(mark)))
        elif mark and type(finals[slot]) is Tensor:
            if "maximum" in nodes.words(loop) and _may_be_magnitude(finals[slot], frame):
                continue
            for test in mark.tests:
                call, node = test.ctx.activation, test.site.node
                if call is t.ctx.activation:
                    misleads = _zero_misleads(t, loop, node, name)
                else:
                    with t.within(test.ctx):
                        misleads = _joins(call) or _returns_differ(t, call, node)
                if misleads:
                    t.emit(Unset(test.site, test.ctx, test.mode, "tested", name, frame, True))


def _joins(helper: Activation) -> bool:
    """Whether a helper grows what it is given, as a cache's does, and makes no start of its own."""
    words = nodes.words(helper.function.site.node) if helper.function else frozenset()
    return "concat" in words and not any("zero" in w or "initial" in w for w in words)


def _returns_differ(t: Tracer, helper: Activation, test: cst.CSTNode) -> bool:
    """Whether a helper that only chooses between two results gives another one for zero."""
    function = helper.function.site.node if helper.function else None
    if not isinstance(function, cst.FunctionDef) or "maximum" in nodes.words(function):
        return False
    name = nodes.dotted(getattr(test, "left", None))
    match [each for each in nodes.statements(function.body) if nodes.words(each)]:
        case [cst.Return()]:
            return _zero_misleads(t, function, test, name)
        case [cst.If(orelse=None | cst.Else()) as choice, *rest] if choice.test is test:
            other = nodes.statements(choice.orelse.body) if choice.orelse else rest
            results = [*nodes.statements(choice.body), *other]
            values = [each.value for each in results if isinstance(each, cst.Return) and each.value]
            forms = {_form(t, each, {name: "0"}) for each in values}
            return len(results) == len(forms) == 2 and _OPEN not in "".join(forms)
    return False


def _arms(value: Value) -> list[Tensor]:
    """A tensor, and then those that it is chosen from."""
    if type(value) is not Tensor:
        return []
    return [value, *tensors_of(value.link if value.op == "cond" else ())]


def _may_be_magnitude(value: Value, frame: Frame) -> bool:
    """Whether it may never be below zero, so that a running maximum can start from that."""

    def keeping_sign(op: Tensor) -> list[Tensor]:
        return feeding(op) if op.born > frame.born and op.op.lower() not in _SIGNED else []

    ops = [each for each in walk(value, keeping_sign) if each.born > frame.born]
    squares = (e.inputs for e in ops if e.op.lower() == "multiply" and len(e.inputs) == 2)
    return any(e.op.lower() in _MAGNITUDES for e in ops) or any(is_same(*e) for e in squares)


def _zero_misleads(t: Tracer, loop: cst.CSTNode, test: cst.CSTNode, name: str) -> bool:
    """Whether the two arms of a test for None surely differ, with zero in place of the name."""
    for node in nodes.walk(loop):
        if isinstance(node, (cst.If, cst.IfExp)) and test in nodes.walk(node.test):
            other = node.orelse.body if isinstance(node.orelse, cst.Else) else node.orelse
            one, two = (_results(t, arm, name) for arm in (node.body, other))
            # Where the arms set the name, what else they set may be a step on the way.
            keys = [name] if name in one or name in two else [*one, *two]
            pairs = [[{name: "0", **e}.get(key, key) for e in (one, two)] for key in keys]
            is_known = _OPEN not in one and _OPEN not in two
            return is_known and any(a != b and _OPEN not in a + b for a, b in pairs)
    return False


def _results(t: Tracer, arm: cst.CSTNode | None, name: str) -> dict[str, str]:
    """The form of what an arm gives each of its targets."""
    if isinstance(arm, cst.BaseExpression):
        return {name: _form(t, arm, {name: "0"})}
    found: dict[str, str] = {}
    for node in nodes.statements(arm) if isinstance(arm, cst.BaseSuite) else filter(None, [arm]):
        forms = {name: "0", **found}
        if isinstance(node, cst.AugAssign):
            operands = [_form(t, each, forms) for each in (node.target, node.value)]
            found[_text(t, node.target)] = _applied(_operator(node), operands)
        elif isinstance(node, cst.Assign) and len(nodes.targets(node)) == 1:
            found[_text(t, node.targets[0].target)] = _form(t, node.value, forms)
        elif not isinstance(node, (cst.Expr, cst.Pass)):
            found[_OPEN] = _OPEN
    return found


def _form(t: Tracer, node: cst.CSTNode, forms: dict[str, str]) -> str:
    """An expression with the forms of some names put in, and without what zero cancels."""
    if isinstance(node, cst.BinaryOperation):
        return _applied(_operator(node), [_form(t, e, forms) for e in (node.left, node.right)])
    callee = nodes.dotted(node.func) if isinstance(node, cst.Call) else ""
    text = _text(t, node)
    if text in ("0.", "0.0") or "zero" in (callee or text) or "initial_state" in (callee or text):
        return "0"
    if not isinstance(node, cst.Call):
        return forms.get(text, text)
    given = [_form(t, each.value, forms) for each in node.args]
    if "0" in given and not callee.startswith(_OPS):
        return _OPEN  # a cell, for one, takes zeros when it is given no state
    return _applied(callee.rpartition(".")[2], given)


def _text(t: Tracer, node: cst.CSTNode) -> str:
    return "".join(t.ctx.activation.chunk.text(node).split())


def _operator(node: cst.AugAssign | cst.BinaryOperation) -> str:
    return type(node.operator).__name__.removesuffix("Assign").lower()


def _applied(op: str, operands: list[str]) -> str:
    rest = [each for each in operands if each != "0"]
    if op in _PRODUCTS and rest != operands:
        return "0"
    # A running mean divides by 1 on its first pass, and a list's items have no forms.
    if op == "add_n" or ("divide" in op and not "".join(operands[1:])[:1].isdigit()):
        return _OPEN
    if op in _COPIES and operands:
        return operands[0]
    is_neutral = op in _SUMS or (op == "subtract" and operands[-1:] == ["0"])
    return (rest or ["0"])[0] if is_neutral and len(rest) < 2 else f"{op}({','.join(operands)})"

"""Make a plain tensor of a variable that is the scratch value of one call or one pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.facts.conversion import type_of
from loopfix.facts.events import How, VariableMade
from loopfix.facts.repairs import Candidate, Intent, MisplacedVariable
from loopfix.facts.values import UNKNOWN, Tensor, Value
from loopfix.repairs import items, layout, style, tapes
from loopfix.repairs.assignments import is_stored
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.meanings import is_at, needed_tensorflow_name, value_of, written
from loopfix.source import nodes
from loopfix.source.tree import Tree, locate, target_of, value_in

_INTENT = Intent(
    changes="it is no variable any more, so nothing keeps, trains or saves it", reaches_far=True
)
_DROPPED = frozenset("trainable name validate_shape shape use_resource collections".split())
_OF_TENSORS = frozenset("shape dtype numpy get_shape set_shape eval".split())
_READS = ("read_value", "value", "initialized_value")
# What each write does to the old value.
_WRITES = {"assign": "update", "assign_add": "add", "assign_sub": "sub"} | {
    f"scatter_{nd}{how}": how for nd in ("", "nd_") for how in ("update", "add", "sub")
}
_SLICES = ("values", "indices")
_SIGNS = {"add": "+", "sub": "-"}
_NEEDED = "it is used as only a variable can be"


def repair(mistake: MisplacedVariable) -> Candidate:
    event = mistake.events[0]
    tree, call = locate(event.site)
    if event.maker.kind not in ("variable", "backend") or event.deferred or event.owner:
        raise NoFixError("")
    statement = tree.statement(call)
    target = target_of(statement) if value_in(statement) is call else None
    if isinstance(target, cst.Attribute):
        raise NoFixError("it is kept in an attribute")
    name, start = nodes.dotted(target), _start(tree, call, mistake.events)
    if start.isidentifier() and any(use.how is How.CALLED for use in mistake.uses):
        # A gradient for it must not take in the other uses of its start.
        start = f"{needed_tensorflow_name(event.ctx)}.identity({start})"
    edits = [tree.replace(call, start)]
    if start == name and layout.is_alone(tree, statement):
        edits = layout.removals(tree, [statement], {statement: layout.comments_on(tree, statement)})
    edits += _Uses(tree, mistake, statement, name).edits()
    return Candidate("use a plain tensor", tuple(edits), intent=_INTENT)


def _start(tree: Tree, call: cst.CSTNode, events: Sequence[VariableMade]) -> str:
    args, tf = events[0].args, needed_tensorflow_name(events[0].ctx)
    parameter = events[0].maker.value_parameter
    start, dtype = written(tree, args, parameter), written(tree, args, "dtype")
    options = {key for key in args.bound() if key not in (parameter, "dtype")}
    if not start or args.more_keywords or not options <= _DROPPED:
        raise NoFixError("it has options that a tensor cannot have")
    text = tree.text(start)
    if all(type(each.initial) is Tensor for each in events):
        is_whole = value_in(tree.statement(call)) is call
        return layout.standalone(tree, start) if is_whole else layout.inlined(tree, start)
    if events[0].maker.kind == "backend" and not dtype:
        return f"{tf}.convert_to_tensor({text}, {tf}.keras.backend.floatx())"
    return f"{tf}.convert_to_tensor({text}{f', {tree.text(dtype)}' if dtype else ''})"


def _of_slices(operands: Sequence[cst.CSTNode]) -> list[cst.BaseExpression]:
    """The values and the indices of a `tf.IndexedSlices(...)` that is written out."""
    call = operands[0] if len(operands) == 1 else None
    if not isinstance(call, cst.Call) or not nodes.dotted(call.func).endswith(".IndexedSlices"):
        return []
    names = (nodes.dotted(each.keyword) for each in call.args)
    given = {
        name or usual: e.value for name, usual, e in zip(names, _SLICES, call.args, strict=False)
    }
    return [given[each] for each in _SLICES] if given.keys() == set(_SLICES) else []


class _Uses:
    """What the variable's function does with its name."""

    def __init__(
        self, tree: Tree, mistake: MisplacedVariable, creation: cst.CSTNode, name: str
    ) -> None:
        self.tree = tree
        self.mistake = mistake
        self.event = mistake.events[0]
        self.creation = creation
        self.name = name
        self.scope = tree.scope(creation)
        self.tf = needed_tensorflow_name(self.event.ctx)
        every = tree.references(self.scope, name) if name else []
        self.references = [each for each in every if tree.start(each) >= tree.end(creation)]

    def edits(self) -> list[Edit]:
        tree, writes = self.tree, set[cst.CSTNode]()
        edits = list(self._watches())
        for reference in self.references:
            access = tree.parents[reference]
            if call := self._write_of(reference):
                writes.add(call)
                edits.append(self._rebinding(reference, call))
            elif isinstance(access, cst.Attribute) and access.attr.value in _READS:
                edits.append(tree.replace(tree.parents[access], self.name))
            elif isinstance(access, cst.Attribute) and access.attr.value not in _OF_TENSORS:
                raise NoFixError(_NEEDED)
        holders = (tree.start(each) for each in self.references if is_stored(tree, each))
        if writes and min(holders, default=inf) < max(map(tree.start, writes)):
            raise NoFixError("another name or a container would keep its old value")
        for use in self.mistake.uses:
            is_rewritten = any(is_at(tree, use.site, each) for each in writes)
            if use.how is How.KEPT or (use.how is How.WRITTEN and not is_rewritten):
                raise NoFixError(_NEEDED)
        return edits

    def _write_of(self, reference: cst.Name) -> cst.Call | None:
        """The `v.assign(...)`, `v[i].assign(...)` or `tf.assign(v, ...)` of a `v`."""
        parents = self.tree.parents
        place: cst.CSTNode = reference
        if isinstance(item := parents[reference], cst.Subscript):
            place = item
        holder = parents[place]
        call = parents[holder]
        if not isinstance(call, cst.Call) or not isinstance(call.func, cst.Attribute):
            return None
        is_first = holder in call.args[:1]
        is_function = is_first and nodes.dotted(call.func).startswith(f"{self.tf}.")
        is_write = call.func.attr.value in _WRITES and (call.func is holder or is_function)
        return call if is_write else None

    def _rebinding(self, reference: cst.Name, call: cst.Call) -> Edit:
        """The name gets the new value, where the variable did."""
        tree, statement = self.tree, self.tree.statement(call)
        if tree.scope(reference) is not self.scope:
            raise NoFixError("another function writes to it")
        is_alone = isinstance(statement, cst.Expr) and statement.value is call
        is_value = value_in(statement) is call
        is_last = isinstance(statement, cst.Return) or (is_value and not self._is_read_after(call))
        if is_last or (is_value and nodes.dotted(target_of(statement)) == self.name):
            lead = ""
        elif is_alone or (is_value and isinstance(statement, cst.Assign)):
            lead = f"{self.name} = "
        else:
            raise NoFixError("it is written to within an expression")
        value = self._new_value(reference, call)
        is_operand = not is_alone and not is_value and nodes.returned(statement) is not call
        return tree.replace(call, f"({value})" if is_operand else lead + value)

    def _is_read_after(self, call: cst.Call) -> bool:
        tree = self.tree
        loops = (each for each in tree.ancestors(call) if isinstance(each, (cst.For, cst.While)))
        is_repeated = any(not tree.is_within(self.creation, each) for each in loops)
        return is_repeated or any(tree.start(each) >= tree.end(call) for each in self.references)

    def _new_value(self, reference: cst.Name, call: cst.Call) -> str:
        tree, tf, name = self.tree, self.tf, self.name
        method = cst.ensure_type(call.func, cst.Attribute).attr.value
        how, item = _WRITES[method], tree.parents[reference]
        given = [each for each in call.args if not tree.is_within(reference, each)]
        operands = [each.value for each in given if not each.keyword and not each.star]
        indent = layout.indent_of(tree, tree.statement(call))
        if slices := _of_slices(operands):
            function = f"{tf}.tensor_scatter_nd_{how}"
            texts = [name, *self._sliced(*slices)]
            return style.bracketed(tree, f"{function}(", texts, ")", indent, f"{name} = ")
        if len(operands) != 1 + method.startswith("scatter"):
            raise NoFixError(_NEEDED)
        text = tree.text(operands[-1])
        if isinstance(item, cst.Subscript) and len(operands) == 1:
            shape = type_of(self.event.value).shape
            function, texts = items.updated(tree, item, how, operands[0], shape, self.event.ctx)
        elif len(operands) == 2:
            function = f"{tf}.tensor_scatter_nd_{how}"
            texts = [name, *self._scattered(method, operands[0], text)]
        elif how in _SIGNS:
            return f"{name} {_SIGNS[how]} {layout.operand(tree, operands[0])}"
        elif type(self._value_of(operands[0])) is Tensor:
            return layout.standalone(tree, operands[0])
        else:
            function, texts = f"{tf}.convert_to_tensor", [text, f"{name}.dtype"]
        return style.bracketed(tree, f"{function}(", texts, ")", indent, f"{name} = ")

    def _scattered(self, method: str, index: cst.CSTNode, updates: str) -> list[str]:
        """The indices and updates of a scatter, as those for a tensor must be."""
        text, shape = self.tree.text(index), type_of(self._value_of(index)).shape
        if "_nd_" in method:
            return [text, updates]
        if shape is None:
            raise NoFixError("the rank of the index that it is written at is not known")
        if shape:
            return [f"{self.tf}.expand_dims({text}, -1)", updates]
        return [f"[[{text}]]", f"[{updates}]"]

    def _sliced(self, values: cst.CSTNode, index: cst.CSTNode) -> list[str]:
        """The same for those of an `IndexedSlices`, whose index is a scalar or a vector."""
        text, updates = self.tree.text(index), self.tree.text(values)
        known = value_of(self.event.ctx.activation, text) if text.isidentifier() else UNKNOWN
        is_number = any(isinstance(each, (cst.Integer, cst.Float)) for each in (values, index))
        if is_number or type_of(known).shape == ():
            return [f"[[{text}]]", f"[{updates}]"]
        return [f"{self.tf}.reshape({text}, [-1, 1])", updates]

    def _value_of(self, operand: cst.CSTNode) -> Value:
        for args in (each.args for each in self.mistake.writes):
            for place, site in args.written.items():
                if isinstance(place, int) and is_at(self.tree, site, operand):
                    return args.positional[place]
        return UNKNOWN

    def _watches(self) -> Iterator[Edit]:
        """A tape watches a variable unasked, and a tensor only when it is told to."""
        tree = self.tree
        sites = dict.fromkeys(use.site for use in self.mistake.uses if use.how is How.CALLED)
        calls = [nodes.dotted(site.head.node).rpartition(".") for site in sites]
        watching = {tape for tape, _, method in calls if method == "watch"}
        asking = (tape for tape, _, method in calls if method.endswith(("gradient", "jacobian")))
        for tape in dict.fromkeys(each for each in asking if each not in watching):
            blocks = [tree.statement(each) for each in tree.bindings(self.scope, tape)]
            block = blocks[0] if len(blocks) == 1 else None
            if not isinstance(block, cst.With) or not self.name:
                raise NoFixError("the tape that watches it is not at hand")
            if tree.is_within(self.creation, block):
                indent = layout.indent_of(tree, self.creation)
                yield from layout.insert_after(
                    tree, self.creation, f"{indent}{tape}.watch({self.name})\n"
                )
            else:
                yield from tapes.watching(tree, block, tape, self.name)

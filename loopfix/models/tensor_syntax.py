"""What Python's operators, indexing and attributes give on a tensor."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopfix.core.sites import Site
from loopfix.facts.context import PythonLoop, StateMark
from loopfix.facts.dtypes import clash_in
from loopfix.facts.events import How
from loopfix.facts.marks import KERAS_INPUT, NAMED
from loopfix.facts.queries import blurred, is_plain, is_symbolic, marks_of, options_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role, Term
from loopfix.facts.types import DYNAMIC, STATIC
from loopfix.facts.values import (
    Const,
    Method,
    Plain,
    Seq,
    Tensor,
    TensorKind,
    Unknown,
    Value,
    Variable,
)
from loopfix.models import state
from loopfix.models.tensors import make, part_of, pass_on_no_rank
from loopfix.models.tracer import Tracer
from loopfix.models.types import as_built, operand_of
from loopfix.specs import lookup
from loopfix.specs.infer import syntax

_TRUE_DIVISION = re.compile(r"from __future__ import [\w\s,(]*division")


def operator(t: Tracer, name: str, site: Site, operands: Sequence[Value]) -> Value:
    """What one of Python's operators builds."""
    given = [operand_of(each, t.ctx) for each in operands]
    promotes = any(_is_of_keras(each) for operand in operands for each in options_of(operand))
    typed = syntax.operated(name, given, promotes=promotes)
    is_integer = any("int" in (each.type.dtype or "") and each.is_tensor for each in given)
    if name == "Divide" and is_integer and _may_divide_as_python2(t, site):
        typed = typed._replace(dtype=None)
    with t.notes.call(name, site, dict(enumerate(operands)), Role.OP):
        tensor = make(t, name, site, operands, as_built(t, typed))
        tensor.call, tensor.sizes = name, syntax.sizes_operated(name, given)
        if name != "MatrixMultiply" and not promotes:
            pass_on_no_rank(t, tensor, operands)
        if syntax.must_agree(name, given) and not promotes:
            tensor.must_agree = tuple(operands)
            tensor.dtype = None if clash_in(tensor, lookup.gives_float) else tensor.dtype
        return t.notes.labelled(tensor)


def _is_of_keras(value: Value) -> bool:
    is_weight = isinstance(value, Variable) and value.call.startswith(("keras", "add_weight"))
    return is_weight or KERAS_INPUT in value.marks


def _may_divide_as_python2(t: Tracer, site: Site) -> bool:
    """There `/` on integers gives an integer. A library's file may show no other sign of it."""
    source = t.resolver.workspace.source(site.chunk.path)
    may_be_old = source.is_python2 or (t.dialect.only_tf1 and t.ctx.assumed)
    return may_be_old and not _TRUE_DIVISION.search(source.code)


def sliced(t: Tracer, base: Tensor, parts: list[Value], site: Site) -> Value:
    if base.kind != "tensor" and all(map(is_plain, parts)):
        part = part_of(base)
        part.marks |= {mark for mark in marks_of(*parts) if isinstance(mark, StateMark)}
        return part
    with t.notes.call("slice", site, dict(enumerate([base, *parts])), Role.OP):
        if base.kind != "tensor":
            # Of a nest, only a tensor takes a symbolic index.
            kind: TensorKind = "tensor" if any(map(is_symbolic, parts)) else "nest"
            return t.notes.labelled(make(t, "slice", site, [base, *parts], kind=kind))
        whole, *indices = (operand_of(each, t.ctx) for each in (base, *parts))
        tensor = make(t, "slice", site, [base, *parts], as_built(t, syntax.indexed(whole, indices)))
        tensor.origin, tensor.sizes = base, syntax.sizes_indexed(whole, indices)
        pass_on_no_rank(t, tensor, [base])
        if len(parts) > 1 and all(map(is_symbolic, parts)):  # they are packed into one tensor
            tensor.must_agree = tuple(parts)
        return t.notes.labelled(tensor)


def attribute(t: Tracer, tensor: Tensor, name: str, site: Site) -> Value:
    loops = frozenset(mark for mark in tensor.marks if isinstance(mark, PythonLoop))
    if isinstance(tensor, Variable):
        t.use(tensor, How.INSPECTED, site, Term(name))
    if name in ("name", "op"):
        t.notes.reads([Shared.NAMES if isinstance(tensor, Variable) else Shared.OPS])
    if name in ("shape", "dtype"):  # another tensor in its place may well have the same
        state.release(t, site)
    if name == "shape":
        return static_shape(t, tensor, site)
    if name == "dtype":
        return t.symbol(f"tensorflow.{tensor.dtype}") if tensor.dtype else Plain("text", loops)
    if name == "name":
        if not isinstance(tensor, Variable):
            t.use(tensor, How.CALLED, site)  # a feed may go by it
        return Plain("text", loops | {NAMED})
    if name == "op" and tensor.store:
        return tensor.changed(kind="op", term=None)
    if name in ("op", "initializer", "graph", "device", "ndim", "trainable"):
        return Unknown(loops)
    return Method(tensor, name, blurred(tensor.marks))


def static_shape(t: Tracer, tensor: Tensor, site: Site) -> Value:
    if tensor.shape is None:
        unknown = Seq("shape", [Plain("data")], t.tick(), exact=False)
        unknown.shape_of = site
        return unknown
    sizes = list(map(static_size, tensor.shape))
    for axis, size in enumerate(sizes):
        if isinstance(size, Plain):
            size.size_of = site, axis
    return Seq("shape", sizes, t.tick())


def static_size(size: int | None) -> Value:
    if size is not None and size >= 0:
        return Const(size)
    vague = Plain("number" if size == STATIC else "data")
    vague.is_dynamic_size = size == DYNAMIC
    return vague

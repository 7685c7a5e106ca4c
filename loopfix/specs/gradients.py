"""Which ops pass a gradient on, by the last names of their calls or by Python's operators."""

from __future__ import annotations

from typing import Literal, NamedTuple

from loopfix.facts.context import Frame
from loopfix.facts.dtypes import is_float
from loopfix.facts.queries import const_of
from loopfix.facts.values import Tensor

# No gradient but zero passes these, and their authors know it.
STOPS = frozenset(
    """stop_gradient argmax argmin argsort shape size rank zeros_like ones_like one_hot categorical
    multinomial round rint floor ceil sign floordiv FloorDivide""".split()
)
# A gradient surely passes these, to each operand that is a float.
SMOOTH = frozenset(
    """Add Subtract Multiply Divide Power Minus MatrixMultiply add subtract multiply divide pow
    negative add_n matmul tensordot einsum square squared_difference sqrt rsqrt exp log abs norm
    global_norm l2_loss l2_normalize maximum minimum relu softplus sigmoid tanh sin cos reduce_sum
    reduce_mean reduce_max reduce_min reshape squeeze expand_dims transpose concat stack unstack
    split gather slice cast identity clip_by_value""".split()
)


class Cut(NamedTuple):
    kind: Literal["back_prop", "integer", "dataset"]
    frame: Frame
    tensor: Tensor


def is_stop(tensor: Tensor) -> bool:
    return tensor.op in STOPS or tensor.updates == "variable" or tensor.dtype in ("bool", "string")


def cut_at(tensor: Tensor) -> Cut | None:
    """Why no gradient enters the loop of which this is a result."""
    frame = tensor.result_of
    if not frame or not frame.is_loop or frame.mode == "eager":
        return None
    if frame.args and const_of(frame.args.get("back_prop"), True) is False:
        return Cut("back_prop", frame, tensor)
    if frame.over == "dataset":
        return Cut("dataset", frame, tensor)
    return Cut("integer", frame, tensor) if _is_integer(tensor) else None


def _is_integer(tensor: Tensor) -> bool:
    return tensor.dtype is not None and not is_float(tensor.dtype)


def is_open(tensor: Tensor) -> bool:
    return not is_stop(tensor) and not _is_integer(tensor) and not cut_at(tensor)

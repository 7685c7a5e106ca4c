"""Which places of an array an index runs over, where a loop counts up to a bound."""

from __future__ import annotations

from typing import NamedTuple

from loopfix.facts.context import Frame
from loopfix.facts.events import ArrayAccess
from loopfix.facts.queries import const_of, is_same
from loopfix.facts.terms import LITERAL, Role
from loopfix.facts.values import UNKNOWN, Tensor, Value, Variable

_SIGNS = {"Add": 1, "add": 1, "Subtract": -1, "subtract": -1}
# How far the last value that passes a test lies from its bound.
_TESTS = {"LessThan": -1, "less": -1, "LessThanEqual": 0, "less_equal": 0}
_TESTS_DOWN = {"GreaterThan": 1, "greater": 1, "GreaterThanEqual": 0, "greater_equal": 0}


class Sum(NamedTuple):
    """A value that is not known, if there is one, and a number."""

    base: Value | None
    offset: int

    def beyond(self, other: Sum) -> int | None:
        """By how much it is the greater."""
        if self.base is None or other.base is None:
            return self.offset - other.offset if self.base is other.base else None
        if isinstance(self.base, Variable):  # two reads may differ
            return None
        return self.offset - other.offset if is_same(self.base, other.base) else None

    def plus(self, offset: int) -> Sum:
        return Sum(self.base, self.offset + offset)


class Run(NamedTuple):
    """The values of an index that goes up by one on each iteration of a loop."""

    frame: Frame
    first: Sum
    bound: Sum | None  # the last that it can have

    @property
    def last(self) -> Sum | None:
        """None unless the loop surely gets that far."""
        return None if self.frame.may_end_early else self.bound


def sum_of(value: Value | None, depth: int = 6) -> Sum:
    if type(const_of(value)) is int:
        return Sum(None, const_of(value))
    if isinstance(value, Tensor) and depth:
        if value.op in ("constant", "convert_to_tensor") and value.args and value.shape == ():
            return sum_of(value.args.first(), depth - 1)
        if value.op in _SIGNS and len(value.must_agree) == 2:
            left, right = (sum_of(each, depth - 1) for each in value.must_agree)
            if right.base is None:
                return left.plus(_SIGNS[value.op] * right.offset)
            if left.base is None and _SIGNS[value.op] > 0:
                return right.plus(left.offset)
    if value and (term := value.term) and term.head in _SIGNS and term.role is Role.PURE and depth:
        first, second = term.parts.values()  # Python's own arithmetic, which only a proof logs
        number = second.head.removeprefix(LITERAL)
        if first.thing.value and number.isdigit():
            return sum_of(first.thing.value, depth - 1).plus(_SIGNS[term.head] * int(number))
    return Sum(value or UNKNOWN, 0)


def run_of(index: Value | None) -> Run | None:
    counter, offset = sum_of(index)
    if not isinstance(counter, Tensor) or not counter.frame:
        return None
    run = _over_range(counter, counter.frame) or _while_below(counter, counter.frame)
    if not run:
        return None
    return Run(run.frame, run.first.plus(offset), run.bound and run.bound.plus(offset))


def writes_past_end(access: ArrayAccess, *, trusts_index: bool) -> bool:
    """Whether the array is surely too small for a write's last index. An empty one is, for any."""
    if access.method != "write" or not access.array.args:
        return False
    index, size = access.args.get("index"), sum_of(access.array.args.get("size"))
    last = run.last if (run := run_of(index)) else sum_of(index)
    excess = last.beyond(size) if last and trusts_index else None
    return size == Sum(None, 0) if excess is None else excess >= 0


def bounds_of(index: Value | None) -> tuple[Sum, Sum | None]:
    """The least and the greatest value of an index, whether its loop counts up or down."""
    if run := run_of(index):
        return run.first, run.bound
    counter, offset = sum_of(index)
    numbers = _numbers_of(counter)
    if len(numbers) == 3 and numbers[2] == Sum(None, -1):
        return numbers[1].plus(offset + 1), numbers[0].plus(offset)
    if isinstance(counter, Tensor) and (least := _least_of(counter)):
        return least.plus(offset), sum_of(counter.link[0]).plus(offset)
    return sum_of(index), sum_of(index)


def loop_counted(index: Value | None) -> Frame | None:
    """The loop in which an index is another on each iteration."""
    counter = sum_of(index).base
    is_down = isinstance(counter, Tensor) and _steps_by(counter) == -1
    return getattr(counter, "frame", None) if is_down or run_of(index) else None


def _steps_by(counter: Tensor) -> int | None:
    is_carried = counter.op == "loop_var" and len(counter.link) == 2
    return sum_of(counter.link[1]).beyond(Sum(counter, 0)) if is_carried else None


def _least_of(counter: Tensor) -> Sum | None:
    """Of one that a `while` counts down."""
    return _last_of(counter, _TESTS_DOWN) if _steps_by(counter) == -1 else None


def _last_of(counter: Tensor, tests: dict[str, int]) -> Sum | None:
    test = counter.frame and counter.frame.condition
    if not isinstance(test, Tensor) or test.op not in tests or len(test.must_agree) != 2:
        return None
    tested, bound = map(sum_of, test.must_agree)
    ahead = tested.beyond(Sum(counter, 0))
    return None if ahead is None else bound.plus(tests[test.op] - ahead)


def _numbers_of(counter: Value | None) -> list[Sum]:
    """The arguments of the range that a loop takes it from."""
    frame = counter.frame if isinstance(counter, Tensor) and counter.op == "element" else None
    numbers = frame.condition if frame else None
    is_range = isinstance(numbers, Tensor) and numbers.call in ("tf.range", "builtins.range")
    args = numbers.args if isinstance(numbers, Tensor) and is_range else None
    return list(map(sum_of, args.positional)) if args and not args.keywords else []


def _over_range(counter: Tensor, frame: Frame) -> Run | None:
    numbers = _numbers_of(counter)
    if len(numbers) not in (1, 2):
        return None
    *start, limit = numbers
    return Run(frame, start[0] if start else Sum(None, 0), limit.plus(-1))


def _while_below(counter: Tensor, frame: Frame) -> Run | None:
    if _steps_by(counter) != 1:
        return None
    return Run(frame, sum_of(counter.link[0]), _last_of(counter, _TESTS))

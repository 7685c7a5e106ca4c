"""What a trace saw of the calls of a `tf.function`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Activation, PythonLoop, Slot, Traced
from loopfix.facts.events import Event
from loopfix.facts.values import Decorated, Handle, Value


@dataclass(eq=False)
class Called(Event):
    """A `tf.function` is called from code that is not traced."""

    function: Decorated
    args: Arguments
    traced: Traced
    keyed: list[Value]  # the leaves of the arguments that pick a trace, as they are at the call
    key: Hashable  # calls of one function that have the same surely share a trace
    has_signature: bool
    captures_pass: bool  # it reads a name that a Python loop around its making binds
    only_traces: bool = False  # as `get_concrete_function` does


@dataclass(eq=False)
class Rebound(Event):
    """Python state that a trace has captured gets another value."""

    slot: Slot
    value: Value


@dataclass(eq=False)
class FirstUsed(Event):
    """A layer or optimizer that is older than the trace makes its variables in it."""

    owner: Handle


@dataclass(eq=False)
class Recursed(Event):
    """A function is called again while it runs."""

    running: Activation


@dataclass(eq=False)
class Unrolled(Event):
    """A Python loop has built ops in a traced function."""

    loop: PythonLoop

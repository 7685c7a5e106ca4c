"""What a value was computed from. Operations pass marks on to their results."""

from __future__ import annotations


class Mark:
    # What is left of it after a call that cannot be seen into; None if nothing.
    blurred: Mark | None

    def __init__(self) -> None:
        self.blurred = self


Marks = frozenset[Mark]
NO_MARKS: Marks = frozenset()
RANDOM = Mark()  # a random op or draw
STATEFUL = Mark()  # a variable, placeholder or iterator
UNSEEN = Mark()  # a value that the trace knows nothing about
OPAQUE = Mark()  # the result of a call that the trace could not enter
LISTED = Mark()  # it comes from a list of a graph's variables
NAMED = Mark()  # the name of what may be a variable
FOUND = Mark()  # a part of the graph that is looked up by its name
RARE = Mark()  # a remainder that repeats less often than its loop has passes
PROBED = Mark()  # an unknown answer about a tensor's type, or about the mode
OWN_GRADIENT = Mark()  # the result of a function that says what its gradient is
# What is computed from a Keras `Input` while a model is put together.
KERAS_INPUT = Mark()
KERAS_INPUT.blurred = None

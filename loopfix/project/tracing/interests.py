"""What the rules care about, as it shows in text. Code that leads to none of it is not traced.

A rule that needs more code traced adds a call to `CALLS` or a row to `SIGNS`. A loop, branch or
tracer that is listed in `specs/loops.py` is here already.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from loopfix.specs import loops

# Library calls, by canonical name. A last name without `_` counts only where it is the library's.
CALLS = (
    loops.LOOPS
    | {*loops.BRANCHES, *loops.STATIC_LOOPS, *loops.SOLVERS, *loops.DATASET_TRANSFORMS}
    | loops.GRAPH_PRIMITIVES
    | loops.TRACERS
)
# A definition that holds one of these is traced from the other files that use it, too.
SHARED_CALLS = loops.LOOPS | {"tf.function"}


class Sign(NamedTuple):
    """Code of interest that no library name gives away."""

    in_file: tuple[str, ...]  # plain text, one of which the file must hold, if any is given
    in_code: tuple[str, ...]  # regular expressions, all in one definition or statement

    def is_in_file(self, text: str) -> bool:
        return any(word in text for word in self.in_file or [""]) and self.fits(text)

    def fits(self, code: str) -> bool:
        return all(re.search(pattern, code) for pattern in self.in_code)


PYTHON_LOOP = r"(?m)^[ \t\f]*(?:for\b[^\n]*\bin\b|while\b[^\n]*[:(\\])"
KERAS_METHOD = r"def (?:call|train_step|test_step|predict_step)\("
KERAS_DRIVER = r"\.(?:fit|predict|evaluate|\w+_on_batch)\("
_NEW_LAYER = r"(?:layers\.[A-Z]\w*|Dense|Conv\w+|LSTM|GRU|Embedding|\w+Normalization)\("
LAYER_IN_CALL = rf"\n( +)def call\(.*\n(?:\1 .*\n|\n)*?\1 .*{_NEW_LAYER}"
_DATASET_CALLBACK = rf"\.(?:{'|'.join(sorted(loops.DATASET_MAPS))})\("
_LOOP_OVER_INPUT = r"(?s)\b(\w+) = [\w.]*Input\(.*\bin (?:range\()?\1\b"  # slow, so it comes last

SIGNS = (
    Sign(("ataset", ".data."), (_DATASET_CALLBACK,)),
    Sign(("def call", "_step"), (KERAS_METHOD, r"tf\.", PYTHON_LOOP)),
    # A layer that is made in `call`, where a tape may train the model.
    Sign(("GradientTape",), (r"def call\(", _NEW_LAYER)),
    # An eager training loop.
    Sign(("GradientTape",), (r"\.gradient\(", PYTHON_LOOP)),
    # A metric that a loop may make.
    Sign(("metrics.",), (r"(?m)^[ \t]*for\b.*:\s+\w+ = [\w.]*metrics\.[A-Z]",)),
    # A function that trains a model, for a caller that may be out of sight.
    Sign(("keras", "tensorflow"), (r"\.fit\(", r"def (?!test)")),
    # A closure in a layer that a loop makes.
    Sign(("Model(",), (r"Lambda\(", PYTHON_LOOP)),
    # An update to the target of a `for`.
    Sign(("tf.",), (r"for (?<!\wfor )(\w+)\b[^\n]*:\n\s*\1 [-+*/]=",)),
    # A Python loop over a size that may be None.
    Sign(("Input(", "placeholder("), (r"range\([^\n]*shape",)),
    Sign(("Input(",), (r" = [\w.]*Input\(", _LOOP_OVER_INPUT)),
)
# Statements that run a graph. They count at a script's top level, and in a Python loop.
RUNS = (Sign((), (r"\.(?:eval\(|run\(\))",)), Sign(("sess", "Sess"), (r"\.run\(",)))


def last_names(calls: frozenset[str]) -> frozenset[str]:
    return frozenset(name.rpartition(".")[2] for name in calls) | {"while_loop_v2"}


# For where a call's receiver is not resolved. `map`, `repeat` and `solve` mostly mean others.
LOOP_WORDS = last_names(loops.LOOPS) - {"map", "repeat", "solve"}

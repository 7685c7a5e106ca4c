"""From a mistake to the edits that might mend it. Only the prover can call one safe."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from loopfix.core.findings import Strategy
from loopfix.facts.repairs import (
    Candidate,
    GrowingLoop,
    KeptTensor,
    LostWrite,
    MisplacedConstant,
    MisplacedVariable,
    Mistake,
    RebuiltOps,
)
from loopfix.repairs import hoist, invariants, lost_write, python_loop, tensor_array, variables
from loopfix.repairs.choice import NoFixError, in_turn

__all__ = ["NoFixError", "candidates"]


def candidates(mistake: Mistake, strategy: Strategy) -> Iterator[Candidate]:
    """The best first, each made when it is asked for. Raises NoFixError if there is none."""
    return in_turn([lambda: _repair(mistake, strategy)])


def _repair(mistake: Mistake, strategy: Strategy) -> Iterable[Candidate]:
    match mistake:
        case MisplacedVariable():
            return variables.repair(mistake, strategy)
        case MisplacedConstant(tensor):
            return hoist.constant(tensor)
        case KeptTensor(store, tensor):
            return [tensor_array.repair(store, tensor)]
        case LostWrite(event):
            return [lost_write.repair(event)]
        case GrowingLoop():
            return [invariants.repair(mistake)]
        case RebuiltOps(sites):
            return python_loop.repair(sites)

"""From a mistake to the edits that might mend it. Only the prover can call one safe."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from loopfix.core.findings import Strategy
from loopfix.facts.repairs import (
    Alternatives,
    CalledEarly,
    Candidate,
    EarlyReturn,
    EarlyValue,
    FewerNames,
    GrowingLoop,
    KeptTensor,
    LostCopy,
    LostWrite,
    ManyAnswers,
    MisplacedConstant,
    MisplacedVariable,
    MissingOption,
    Mistake,
    NoStartValue,
    NotReturned,
    OtherArity,
    OtherBrackets,
    OtherRank,
    PythonLoopInGraph,
    PythonOnTensor,
    RebuiltOps,
    RepeatedCell,
    ReplacedVariable,
    Retraced,
    Swapped,
    UncarriedOutput,
    UndeclaredStates,
    UnpairedState,
    Unrecorded,
    Unwatched,
    WideArguments,
    WrongOperand,
    WrongResult,
    WrongStart,
)
from loopfix.repairs import (
    brackets,
    cell_states,
    cells,
    conditions,
    dtypes,
    functions,
    graph_loop,
    hoist,
    invariants,
    items,
    lost_write,
    options,
    python_loop,
    ranks,
    restored_shape,
    retracing,
    scans,
    start_value,
    tapes,
    tensor_array,
    tensor_ops,
    variables,
)
from loopfix.repairs.choice import NoFixError, in_turn
from loopfix.repairs.naming import distinct_names

__all__ = ["NoFixError", "candidates", "distinct_names"]


def candidates(mistake: Mistake, strategy: Strategy) -> Iterator[Candidate]:
    """The best first, each made when it is asked for. Raises NoFixError if there is none."""
    return in_turn([lambda: _repair(mistake, strategy)])


def _repair(mistake: Mistake, strategy: Strategy) -> Iterable[Candidate]:
    match mistake:
        case MisplacedVariable():
            return variables.repair(mistake, strategy)
        case MisplacedConstant():
            return hoist.constant(mistake)
        case KeptTensor(store, tensor):
            return [tensor_array.repair(store, tensor)]
        case LostWrite(event):
            return [lost_write.repair(event)]
        case GrowingLoop():
            return in_turn(
                [partial(restored_shape.repair, mistake), lambda: [invariants.repair(mistake)]]
            )
        case RebuiltOps(sites):
            return in_turn([partial(python_loop.repair, sites), partial(python_loop.loaded, sites)])
        case WrongStart():
            return dtypes.start(mistake)
        case WrongResult():
            return [dtypes.result(mistake)]
        case WideArguments():
            return [dtypes.narrowed(mistake)]
        case WrongOperand():
            return [dtypes.cast(mistake)]
        case Alternatives(mistakes):
            return in_turn(partial(_repair, each, strategy) for each in mistakes)
        case MissingOption():
            return [options.repair(mistake)]
        case PythonLoopInGraph():
            return [graph_loop.repair(mistake)]
        case PythonOnTensor(use):
            return [tensor_ops.repair(use)]
        case EarlyValue(visit):
            return [tensor_ops.without_numpy(visit)]
        case NoStartValue():
            return [start_value.repair(mistake)]
        case EarlyReturn(visit):
            return [graph_loop.broken_off(visit)]
        case OtherBrackets(returned):
            return [brackets.repair(returned)]
        case Retraced():
            return [retracing.repair(mistake)]
        case CalledEarly():
            return [functions.deferred(mistake)]
        case OtherArity():
            return [functions.regrouped(mistake)]
        case Swapped():
            return [functions.reordered(mistake)]
        case LostCopy(site):
            return [items.rebound(site)]
        case NotReturned():
            return [brackets.completed(mistake)]
        case FewerNames():
            return [brackets.filled_in(mistake)]
        case UncarriedOutput():
            return [scans.repair(mistake)]
        case UndeclaredStates():
            return [cell_states.declared(mistake)]
        case UnpairedState():
            return [cell_states.paired(mistake)]
        case OtherRank():
            repairs = ranks.squeezed, ranks.reduced, ranks.widened
            return in_turn(partial(each, mistake) for each in repairs)
        case ManyAnswers():
            return [conditions.repair(mistake)]
        case Unwatched():
            return [tapes.repair(mistake)]
        case Unrecorded():
            return [tapes.taken_in(mistake)]
        case ReplacedVariable():
            return [tapes.assigned(mistake)]
        case RepeatedCell():
            return [cells.repair(mistake)]

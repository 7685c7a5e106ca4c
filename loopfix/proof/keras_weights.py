"""A `tf.Variable` may become a Keras weight only if all its uses suit both."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import How, VariableMade
from loopfix.facts.queries import const_of, is_none, is_plain
from loopfix.facts.shared import Shared
from loopfix.facts.terms import LITERAL, Log, Term
from loopfix.facts.values import Function, Instance, Tensor, Value
from loopfix.proof.claim import Claim, Verdict, named
from loopfix.proof.readers import Reader, readers_of
from loopfix.proof.rewrites import is_closed
from loopfix.specs.generated import names_in
from loopfix.specs.names import under

# These convert a later operand to the dtype of the first.
_PRODUCTS = ("matmul", "matvec", "tensordot", "conv1d", "conv2d", "add", "subtract", "multiply")
# These give the same numbers on a weight. `//`, for one, rounds in another way.
_OPERATORS = under("", "Add Subtract Multiply Divide MatrixMultiply Power Minus Comparison")


def check(log: Log, claim: Claim, old: Term, was: VariableMade) -> Iterator[Verdict]:
    # A layer's policy also holds for all that it calls.
    layers = (call.receiver for call in was.ctx.activation.chain())
    is_named = any(each.head.startswith(f"{LITERAL}'mixed_") for each in log.wholes)
    if is_named or any(map(_may_be_mixed, layers)) or Shared.POLICY in log.writes:
        yield Verdict("under mixed precision a layer casts its weights, but not its variables")
    if "trainable" in was.args.bound() and is_none(was.args.get("trainable")):
        yield Verdict("`add_weight` may take `trainable=None` for False")
    if "constraint" in was.args.bound():
        yield Verdict("`add_weight` may refuse its constraint")
    for use in log.uses.get(was.value, ()):
        name = use.detail.head if use.how is How.INSPECTED and use.detail else ""
        if name and name not in names_in("keras_weight_attributes") - {"dtype", "value"}:
            yield Verdict(
                f"`{name}` is not the same on a Keras 3 weight, and {named(use.site)} reads it"
            )
        elif use.how is How.TRACED_WITH and not claim.dialect.keras2:
            yield Verdict(f"{named(use.site)} is a `tf.function`, which takes no Keras 3 weight")
    for reader in readers_of(log, old):
        if reader.step.head == "result":
            yield Verdict("a traced function or a loop's body cannot return a Keras 3 weight")
        elif not _converts(reader, was) and not claim.dialect.keras2:
            where = named(reader.step.site, "other code")
            yield Verdict(f"{where} may not take a Keras 3 weight as it takes a variable")


def _may_be_mixed(layer: Value | None) -> bool:
    if not isinstance(layer, Instance):
        return False
    policy = layer.term.parts.get("option dtype") if layer.term else None
    is_given = policy is not None and (not is_closed(policy) or "mixed" in policy.head)
    return is_given or "dtype_policy" in layer.slots


def check_options(log: Log, was: VariableMade, now: VariableMade) -> Iterator[Verdict]:
    given, dtype = now.args.get("dtype"), getattr(was.value, "dtype", None)
    if const_of(given, dtype) != dtype or getattr(given, "name", "").startswith("builtins."):
        yield Verdict("Keras may not read this name for a dtype as TensorFlow does")
    # Weight decay and its like pick weights by their names.
    old, new = (each.args.get("name") for each in (was, now))
    is_looked_at = not is_none(old) or Shared.NAMES in log.reads
    if is_looked_at and const_of(old) != const_of(new):
        yield Verdict("it would get another name, by which the program may pick it")


def _converts(reader: Reader, was: VariableMade) -> bool:
    """Whether it makes a tensor of the weight before all else."""
    step = reader.step
    if step.head.startswith(("keras.", "Attribute ")):
        return not step.head.startswith("keras.backend.")  # which Keras 3 keeps for tensors alone
    if reader.is_nested or step.head.startswith("tf.image."):  # some ask it for `get_shape`
        return False
    if step.head.startswith("tf.") or step.head == ".__call__":
        first = next(iter(step.parts.values()))
        follows_tensor = step.head.endswith(_PRODUCTS) and isinstance(first.value, Tensor)
        # To convert a number beside it, an op asks for a dtype that the weight has as a string.
        has_number = any(map(is_plain, getattr(step.value, "must_agree", ())))
        is_first = first.thing.value is was.value and not has_number
        return step.head == ".__call__" or is_first or follows_tensor
    if step.head in ("slice", "Subscript"):
        return reader.place == 0
    # Python's operators are named by their syntax. On a weight they promote as NumPy does.
    operands = step.parts.values()
    is_simple = all(
        e.head.startswith(LITERAL) or isinstance(e.thing.value, Tensor) for e in operands
    )
    return step.head in _OPERATORS and is_simple and getattr(was.value, "dtype", None) == "float32"


def check_moved(log: Log, was: VariableMade) -> Iterator[Verdict]:
    """An `add_weight` that leaves `call`."""
    initializer, name = was.args.keyword("initializer"), const_of(was.args.keyword("name"))
    if was.trainable is not True:
        yield Verdict("it would start once and never be trained, though it may be meant as noise")
    if isinstance(initializer, (Instance, Function)):
        yield Verdict("its initializer would run earlier, and may give another value then")
    others = (each for each in log.variables.values() if each.site != was.site)
    if name and any(const_of(each.args.keyword("name")) == name for each in others):
        yield Verdict("another weight has its name, and may be the one that is meant")

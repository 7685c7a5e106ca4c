"""`keras.ops` and `keras.random`, apart from the calls that run the user's code."""

from loopfix.specs import generated
from loopfix.specs.effects import POLICY, drawn
from loopfix.specs.infer import arrays, basic, networks, products, promoted, several
from loopfix.specs.infer.basic import Rule, reduced, shapeless, typed, vague
from loopfix.specs.infer.promoted import along_axis, each_kept, kept
from loopfix.specs.record import Gives, Row, Spec


def _op(rule: Rule | None = None) -> Spec:
    return Spec(Gives.TENSOR, reads=POLICY, infer=rule)


def _conversion(rule: Rule | None = None) -> Spec:
    """Many ops hand back an operand on which they have nothing to do."""
    return Spec(Gives.SAME_TENSOR, reads=POLICY, infer=rule)


def _draw(rule: Rule, gives: Gives = Gives.TENSOR) -> Spec:
    return drawn(Spec(gives, reads=POLICY, changes=("seed",), infer=rule))


_FRESH = typed("float32", basic.shaped, unless="dtype")
_SEVERAL = Spec(Gives.TENSORS, reads=POLICY)

_OPS: list[tuple[Spec, str]] = [
    (_op(promoted.binary), "add subtract multiply maximum minimum mod power floor_divide"),
    (_op(promoted.quotient), "divide true_divide divide_no_nan arctan2 logaddexp"),
    (
        _op(typed("bool", promoted.binary)),
        """equal not_equal less less_equal greater greater_equal logical_and logical_or
        logical_xor isclose""",
    ),
    (_op(typed("bool", basic.same)), "logical_not isnan isinf isfinite"),
    (_op(promoted.arithmetic), "negative square sign"),
    (_conversion(promoted.arithmetic), "abs absolute round"),
    (
        _op(promoted.floating),
        """exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh arcsin arccos arctan
        arcsinh arccosh arctanh""",
    ),
    (_conversion(promoted.activation), "floor ceil"),
    (
        _op(promoted.activation),
        """rsqrt erf erfinv reciprocal relu relu6 leaky_relu elu selu gelu silu swish sigmoid
        hard_sigmoid log_sigmoid softplus softsign softmax log_softmax""",
    ),
    (_op(promoted.clipped), "clip"),
    (_op(promoted.chosen), "where"),
    (_op(reduced(promoted.arithmetic)), "sum prod max min amax amin"),
    (_op(reduced(promoted.floating)), "mean std var"),
    (_op(reduced(promoted.activation)), "logsumexp"),
    (_op(typed(None, reduced(basic.same))), "norm"),
    (_op(reduced(typed("bool"))), "all any"),
    (_op(reduced(typed("int32"))), "argmax argmin count_nonzero"),
    (_op(typed("int32")), "argsort"),
    (_op(along_axis(promoted.arithmetic)), "cumsum cumprod"),
    (_op(promoted.product), "matmul"),
    (_op(promoted.dot), "dot"),
    (_op(vague(promoted.einsum)), "einsum"),
    (_op(typed(None, products.square)), "inv"),
    (_conversion(promoted.converted), "convert_to_tensor array"),
    (_conversion(typed(None, basic.same, "dtype")), "cast"),
    (_op(promoted.converted), "zeros_like ones_like"),
    (_op(_FRESH), "zeros ones"),
    (_op(typed(None, basic.shaped, "dtype")), "full"),
    (_op(typed("float32", arrays.identity_matrix, "dtype")), "eye identity"),
    (_op(promoted.counted), "arange"),
    (_op(typed(None, basic.spaced)), "linspace"),
    (_op(arrays.one_hot), "one_hot"),
    (_op(basic.of("variable", kept(basic.same))), "stop_gradient"),
    (_conversion(kept(basic.same)), "copy"),
    (_op(kept(basic.same)), "flip"),
    (_op(along_axis(kept(basic.same))), "roll"),
    (_op(kept(vague(basic.same))), "slice_update scatter_update"),
    (_op(kept(arrays.reshaped)), "reshape"),
    (_op(kept(arrays.flattened)), "ravel"),
    (_op(kept(vague(basic.shaped))), "broadcast_to"),
    (_op(kept(arrays.expanded(None))), "expand_dims"),
    (_op(kept(arrays.squeezed)), "squeeze"),
    (_op(kept(arrays.transposed)), "transpose"),
    (_conversion(kept(arrays.swapped)), "swapaxes"),
    (_op(kept(arrays.padded)), "pad"),
    (_op(kept(arrays.cut)), "slice"),
    (_op(promoted.taken), "take"),
    (_op(kept(basic.unknown)), "tile repeat sort take_along_axis tril triu"),
    (_conversion(kept(arrays.moved)), "moveaxis"),
    (_op(promoted.concatenated), "concatenate"),
    (_op(promoted.stacked), "stack"),
    (_op(typed(None, networks.convolved)), "conv"),
    (_op(typed(None, networks.pooled)), "max_pool average_pool"),
    (_op(basic.of("x1", shapeless(promoted.binary))), "outer tensordot append cross vdot"),
    (_op(shapeless(promoted.activation)), "normalize trace diag diagonal det median"),
    (_op(vague(promoted.converted)), "full_like"),
    (
        _op(basic.of("output", shapeless(promoted.activation))),
        "binary_crossentropy categorical_crossentropy sparse_categorical_crossentropy",
    ),
    (_op(), "solve hstack vstack quantile"),
    (_conversion(), "diff nan_to_num"),
    (_SEVERAL._replace(parts=each_kept(several.top_k)), "top_k"),
    (_SEVERAL._replace(parts=each_kept(several.unstacked)), "unstack"),
    (_SEVERAL._replace(parts=promoted.split), "split"),
    (_SEVERAL, "meshgrid moments"),
    (Spec(Gives.SIZES), "shape"),
    (Spec(Gives.DATA), "is_tensor"),
    (Spec(Gives.TEXT), "dtype"),
]
_HOLDERS = "keras.ops", "keras.ops.numpy", "keras.ops.nn", "keras.ops.linalg"

ROWS: list[Row] = [
    *(
        (spec, holder, name)
        for spec, names in _OPS
        for name in names.split()
        for holder in _HOLDERS
        if f"{holder}.{name}" in generated.signatures()
    ),
    (
        _draw(typed("float32", basic.sampled, "dtype")),
        "keras.random",
        "normal uniform truncated_normal",
    ),
    (_draw(typed("int32", basic.sampled, "dtype")), "keras.random", "randint"),
    (_draw(typed("float32", unless="dtype")), "keras.random", "gamma beta binomial"),
    (_draw(typed("int32", arrays.classes, "dtype")), "keras.random", "categorical"),
    (_draw(kept(vague(basic.same)), Gives.SAME_TENSOR), "keras.random", "dropout"),
    (_draw(kept(basic.unknown)), "keras.random", "shuffle"),
]

"""What ops demand of their arguments, and promise of their results, on both versions."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from loopfix.specs.names import under
from loopfix.specs.record import Spec

_TRANSCENDENTAL = """sqrt rsqrt exp expm1 log log1p sin cos sinh cosh tanh sigmoid softplus
    softsign softmax log_softmax elu selu gelu erf"""
_ENTROPIES = "binary_crossentropy categorical_crossentropy sparse_categorical_crossentropy"

# Applied to their own result, with the same options, these change nothing.
IDEMPOTENT = under("builtins.", "min max abs int float bool round") | under(
    "tf.",
    """reshape cast convert_to_tensor identity ensure_shape stop_gradient clip_by_value minimum
    maximum abs round nn.relu""",
)

# They read as updates, but give a new tensor.
UPDATED_COPIES = under("keras.ops.", "slice_update scatter_update") | under(
    "tf.", "tensor_scatter_nd_update tensor_scatter_nd_add tensor_scatter_nd_sub"
)

# Arguments by position are in TensorFlow 2's order: 1 takes them by name only, or in that order.
TF2_ORDER = frozenset(
    f"tf.nn.{kind}_cross_entropy_with_logits"
    for kind in ("sigmoid", "softmax", "sparse_softmax", "weighted")
) | under("tf.", "strings.to_number zeros_like ones_like")

# For each library: some fields of a record, and the last names of the calls that have them.
_TRAITS: dict[str, list[tuple[dict[str, Any], str]]] = {
    "tf": [
        (
            {"agree": ("x", "y")},
            """add subtract multiply divide truediv div realdiv floordiv floormod mod pow maximum
            minimum squared_difference atan2 equal not_equal less less_equal greater greater_equal
            where where_v2""",
        ),
        ({"agree": ("a", "b")}, "matmul matvec tensordot"),
        ({"agree": ("*values",)}, "concat stack"),
        ({"agree": ("*inputs",)}, "add_n"),
        ({"agree": ("t", "clip_value_min", "clip_value_max")}, "clip_by_value"),
        ({"agree": ("value", "bias")}, "bias_add"),
        ({"agree": ("matrix", "rhs")}, "solve"),
        (
            {"agree": ("tensor", "updates")},
            "tensor_scatter_nd_update tensor_scatter_nd_add tensor_scatter_nd_sub",
        ),
        (
            {"static": ("keepdims",)},
            "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any",
        ),
        ({"sized_by": "shape"}, "zeros ones reshape normal uniform random_normal random_uniform"),
        ({"sized_by": "dims"}, "fill"),
        ({"static": ("transpose_a", "transpose_b")}, "matmul"),
        ({"static": ("axis",)}, "stack squeeze unstack"),
        ({"static": ("exclusive", "reverse")}, "cumsum cumprod"),
        ({"static": ("strides",)}, "conv2d conv3d"),
        (
            {"static": ("ksize", "strides")},
            "max_pool max_pool1d max_pool2d max_pool3d avg_pool avg_pool1d avg_pool2d avg_pool3d",
        ),
        (
            {"elementwise": True},
            """add subtract multiply divide truediv pow maximum minimum squared_difference abs
            negative square sign sqrt rsqrt exp log log1p sin cos tanh sigmoid softplus relu elu
            identity stop_gradient less less_equal greater greater_equal""",
        ),
        (
            {"floats": True},
            f"""{_TRANSCENDENTAL} log_sigmoid lgamma l2_loss l2_normalize norm reduce_logsumexp
            softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2
            sparse_softmax_cross_entropy_with_logits sigmoid_cross_entropy_with_logits""",
        ),
    ],
    "keras": [
        ({"floats": True}, f"{_TRANSCENDENTAL} {_ENTROPIES} norm"),
        ({"sized_by": "shape"}, "zeros ones normal uniform"),
    ],
    "math": [
        (
            {"converts": 1, "folds": True},
            "sqrt exp log log2 log10 sin cos tan tanh floor ceil isnan",
        )
    ],
    "np": [
        ({"folds": True}, "zeros ones"),
        (
            {"converts": 1},
            """abs absolute negative square sqrt exp log log2 log10 log1p sin cos tan tanh arctan
            sign floor ceil round isnan isinf isfinite logical_not clip sum prod mean std var max
            min amax amin argmax argmin any all cumsum median sort argsort array asarray copy
            reshape ravel squeeze expand_dims transpose tile repeat roll zeros_like ones_like
            count_nonzero unique where nonzero norm inv det float32 float64 arange zeros ones
            percentile quantile nanmean nansum nanmax nanmin average diff pad cov corrcoef
            histogram bincount cumprod trace diag tril triu nan_to_num fft ifft rfft irfft fft2
            fftshift svd eig eigh eigvals pinv cholesky arcsin arccos sinh cosh expm1 real angle""",
        ),
        (
            {"converts": 2},
            """add subtract multiply divide power maximum minimum equal less greater logical_and
            logical_or matmul dot outer append allclose isclose solve arctan2 hypot mod convolve
            cross kron inner""",
        ),
    ],
}
# The ops that do what these calls of NumPy or `math` do, with the same arguments.
COUNTERPARTS = {
    **{name: name for name in "abs exp sqrt square sin cos tanh maximum minimum".split()},
    **{name: f"math.{name}" for name in ("log", "log1p", "floor", "ceil", "sign")},
    **{name: f"reduce_{name}" for name in ("sum", "mean", "max", "min", "prod", "any", "all")},
    "arange": "range",
    "clip": "clip_by_value",
    "isnan": "math.is_nan",
    "norm": "norm",
}
# What an array has and a tensor has not, with the op that takes the same arguments, if one does.
ARRAY_METHODS = {
    **{name: f"reduce_{name}" for name in ("sum", "mean", "max", "min", "prod", "any", "all")},
    **dict.fromkeys("argmax argmin dot item flatten tolist reshape clip std".split(), ""),
    "T": "transpose",
    "astype": "cast",
    "copy": "identity",
}
NEED_FLOATS = frozenset("exp sqrt sin cos tanh math.log math.log1p reduce_mean norm".split())
FLOATING_LAYERS = re.compile(
    r"keras\.layers\.(Dense|Embedding|(Separable)?Conv[123]D|LayerNormalization|GRU|LSTM|SimpleRNN"
    r"|MultiHeadAttention)"
)


def added(name: str, spec: Spec) -> Spec:
    holder, _, last = name.rpartition(".")
    fields = _by_name(holder.partition(".")[0]).get(last)
    is_namesake = holder.startswith(
        ("tf.sparse", "tf.logging", "tf.TensorArray", "np.ndarray", "np.random")
    )
    return spec._replace(**fields) if fields and not is_namesake else spec


@cache
def _by_name(library: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for fields, names in _TRAITS.get(library, ()):
        for name in names.split():
            found.setdefault(name, {}).update(fields)
    return found

"""TensorFlow's arithmetic, reductions and linear algebra."""

from loopfix.specs import infer
from loopfix.specs.record import Gives, Row, Spec


def _op(rule: infer.Rule | None = None) -> Spec:
    return Spec(Gives.TENSOR, infer=rule)


_BOTH = "tf tf.math"
_TEST = infer.typed("bool", infer.same)

ROWS: list[Row] = [
    (_op(infer.magnitude), _BOTH, "abs"),
    (_op(infer.same), _BOTH, "negative square sign cumsum cumprod"),
    (Spec(Gives.SAME_TENSOR, infer=infer.same), _BOTH, "round conj"),
    (Spec(Gives.SAME_TENSOR, infer=infer.magnitude), _BOTH, "real"),
    (_op(infer.magnitude), _BOTH, "imag angle"),
    (
        _op(infer.floating),
        _BOTH,
        """sqrt rsqrt exp expm1 log log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh
        atanh sigmoid log_sigmoid floor ceil rint reciprocal erf erfc lgamma digamma""",
    ),
    (_op(infer.floating), "tf.math", "softplus softsign softmax log_softmax l2_normalize"),
    (
        _op(),
        "tf.math",
        """bessel_i0 bessel_i0e bessel_i1 bessel_i1e erfinv erfcinv ndtri cumulative_logsumexp
        reciprocal_no_nan nextafter xdivy xlogy xlog1py zero_fraction""",
    ),
    (
        _op(infer.binary),
        _BOTH,
        "add subtract multiply pow maximum minimum floordiv floormod mod squared_difference atan2",
    ),
    (_op(infer.binary), "tf", "div floor_div realdiv truncatediv truncatemod"),
    (_op(infer.binary), "tf.math", "multiply_no_nan"),
    (_op(infer.quotient), "tf", "div_no_nan"),
    (_op(infer.quotient), "tf.math", "divide_no_nan"),
    (_op(infer.quotient), _BOTH, "divide truediv"),
    (_op(infer.clipped), _BOTH, "scalar_mul"),
    (_op(infer.clipped), "tf", "clip_by_value clip_by_norm"),
    (Spec(Gives.SAME_TENSOR, infer=infer.summed), _BOTH, "add_n accumulate_n"),
    (
        _op(infer.comparison),
        _BOTH,
        "equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor",
    ),
    (_op(_TEST), _BOTH, "logical_not"),
    (_op(_TEST), "tf tf.math tf.debugging", "is_nan is_inf is_finite"),
    (_op(), "tf tf.math tf.debugging", "is_non_decreasing is_strictly_increasing"),
    (_op(infer.typed("bool")), "tf.math tf.nn", "in_top_k"),
    (_op(infer.binary), "tf.bitwise", "bitwise_and bitwise_or bitwise_xor left_shift right_shift"),
    (_op(infer.same), "tf.bitwise", "invert"),
    (_op(infer.reduced(infer.same)), _BOTH, "reduce_sum reduce_mean reduce_max reduce_min"),
    (_op(infer.reduced(infer.same)), _BOTH, "reduce_prod"),
    (_op(infer.reduced(infer.floating)), _BOTH, "reduce_logsumexp"),
    (_op(infer.reduced(infer.floating)), "tf.math", "reduce_std reduce_variance"),
    (_op(infer.reduced(infer.floating)), "tf.math", "reduce_euclidean_norm"),
    (_op(infer.reduced(infer.floating)), "tf tf.linalg", "norm"),
    (_op(infer.reduced(infer.typed("bool"))), _BOTH, "reduce_all reduce_any"),
    (_op(infer.reduced(infer.typed("int64", unless="dtype"))), _BOTH, "count_nonzero"),
    (_op(infer.typed("int64", unless="output_type")), _BOTH, "argmax argmin"),
    (_op(infer.typed("int64", unless="output_type")), "tf", "arg_max arg_min"),
    (
        _op(infer.same_dtype),
        _BOTH,
        """segment_sum segment_mean segment_max segment_min segment_prod unsorted_segment_sum
        unsorted_segment_max unsorted_segment_min unsorted_segment_prod""",
    ),
    (
        _op(),
        _BOTH,
        """unsorted_segment_mean unsorted_segment_sqrt_n betainc igamma igammac lbeta polygamma
        zeta bincount confusion_matrix invert_permutation""",
    ),
    (_op(), "tf", "complex histogram_fixed_width histogram_fixed_width_bins clip_by_average_norm"),
    (_op(), "tf.dtypes", "complex"),
    (Spec(Gives.TENSORS), "tf.math tf.nn", "top_k"),
    (Spec(Gives.NEST), "tf", "clip_by_global_norm gradients hessians"),
    (_op(infer.product), "tf tf.linalg", "matmul"),
    (_op(infer.same_dtype), "tf tf.linalg", "tensordot trace cholesky cross"),
    (_op(infer.typed("float32", unless="dtype")), "tf tf.linalg", "eye"),
    (_op(), "tf tf.linalg", "global_norm cholesky_solve"),
    (Spec(Gives.SAME_TENSOR), "tf tf.linalg", "einsum"),
    (_op(infer.same_dtype), "tf.linalg", "matvec band_part diag_part inv det"),
    (_op(infer.floating), "tf.linalg", "l2_normalize"),
    (
        _op(),
        "tf.linalg",
        """adjoint diag eigvals eigvalsh expm logdet lstsq matrix_rank matrix_transpose transpose
        pinv set_diag solve sqrtm tensor_diag tensor_diag_part triangular_solve""",
    ),
    (_op(infer.same_dtype), "tf", "diag_part matrix_inverse matrix_band_part matrix_determinant"),
    (
        _op(),
        "tf",
        """diag matrix_diag matrix_diag_part matrix_set_diag matrix_solve matrix_solve_ls
        matrix_square_root matrix_transpose matrix_triangular_solve self_adjoint_eigvals""",
    ),
    (Spec(Gives.TENSORS), "tf.linalg", "eig eigh lu normalize qr slogdet"),
    (Spec(Gives.TENSORS), "tf", "qr self_adjoint_eig"),
    (Spec(Gives.NEST), "tf tf.linalg", "svd"),
]

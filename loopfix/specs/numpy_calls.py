"""NumPy's functions, the methods of its arrays, and its random numbers.

ARRAY and VIEW cover NumPy's scalars too. A call that is given `out` returns that very array.
"""

from loopfix.specs.effects import DRAWS, FILE_WRITER, OUTSIDE, PATHS, SEED, SEEDER, drawn
from loopfix.specs.infer import arrays, basic, numpy_arrays, promoted
from loopfix.specs.infer.numpy_arrays import combined, elementwise, like_tensors, rearranged
from loopfix.specs.record import Gives, Row, Spec

_NEW = Spec(Gives.ARRAY)
_NEW_OR_OUT = Spec(Gives.ARRAY, changes=("out",))
_VIEW = Spec(Gives.VIEW)
_DATA = Spec(Gives.DATA)
_OWN_DRAW = Spec(Gives.ARRAY, writes=DRAWS, changes=("self",), varies=True)
_DRAW_OR_OUT = _OWN_DRAW._replace(changes=("self", "out"))
_FLOATS, _INTEGERS = numpy_arrays.drawn("float64"), numpy_arrays.drawn("int64")
# The module and both kinds of generator have these. With no size, most give a Python number.
_DISTRIBUTIONS = [
    (
        _FLOATS,
        """random normal uniform standard_normal beta chisquare exponential gamma gumbel laplace
        logistic lognormal standard_cauchy standard_t triangular weibull""",
    ),
    (_INTEGERS, "binomial geometric poisson"),
    (numpy_arrays.drawn_vectors("float64"), "dirichlet multivariate_normal"),
    (numpy_arrays.drawn_vectors("int64"), "multinomial"),
    (None, "permutation"),
]
_REDUCED = like_tensors(basic.reduced(basic.same))
_ALONG_AXIS = like_tensors(promoted.along_axis(basic.same))
_CLIPPED = elementwise("self a a_min a_max min max")
_GENERATORS = "np.random.Generator np.random.RandomState"

_SCALAR_TYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"

ROWS: list[Row] = [
    (_NEW._replace(infer=numpy_arrays.fresh), "np", "zeros ones"),
    (_NEW._replace(infer=numpy_arrays.full), "np", "full"),
    (_NEW._replace(infer=numpy_arrays.converted), "np", "zeros_like ones_like copy"),
    (_NEW._replace(infer=numpy_arrays.identity_matrix), "np", "eye identity"),
    (_NEW._replace(infer=numpy_arrays.counted), "np", "arange"),
    (_DATA._replace(infer=numpy_arrays.spaced), "np", "linspace"),
    (
        _NEW_OR_OUT._replace(infer=numpy_arrays.floating),
        "np",
        "sqrt exp expm1 log log2 log10 log1p sin cos tan tanh arctan deg2rad radians",
    ),
    (_NEW_OR_OUT._replace(infer=like_tensors(basic.same)), "np", "abs square sign floor ceil"),
    (_NEW_OR_OUT._replace(infer=_REDUCED), "np np.ndarray", "sum prod mean std var max min"),
    (_NEW_OR_OUT._replace(infer=_ALONG_AXIS), "np np.ndarray", "cumsum cumprod"),
    (_NEW_OR_OUT._replace(infer=elementwise("x1 x2")), "np", "add subtract multiply"),
    (_NEW_OR_OUT._replace(infer=elementwise("x1 x2")), "np", "maximum minimum"),
    (_NEW_OR_OUT._replace(infer=_CLIPPED), "np np.ndarray", "clip"),
    (_DATA._replace(infer=numpy_arrays.chosen), "np", "where"),
    (_NEW_OR_OUT._replace(infer=combined("a b x1 x2")), "np", "dot outer matmul"),
    (_NEW_OR_OUT._replace(infer=combined("self other")), "np.ndarray", "dot"),
    (_NEW._replace(infer=combined("a v")), "np", "convolve correlate"),
    (_NEW._replace(infer=numpy_arrays.piled), "np", "hstack vstack dstack column_stack"),
    (_NEW._replace(infer=rearranged(arrays.repeated)), "np np.ndarray", "repeat"),
    (_NEW._replace(infer=rearranged(arrays.flattened)), "np.ndarray", "flatten"),
    (_VIEW._replace(infer=rearranged(arrays.flattened)), "np np.ndarray", "ravel"),
    (_VIEW._replace(infer=rearranged(arrays.squeezed)), "np np.ndarray", "squeeze"),
    (_VIEW._replace(infer=rearranged(arrays.transposed)), "np np.ndarray", "transpose"),
    (_VIEW._replace(infer=rearranged(basic.same)), "np", "flip fliplr flipud"),
    (_VIEW._replace(infer=rearranged(basic.unknown)), "np", "diag"),
    (_NEW._replace(infer=rearranged(basic.unknown)), "np", "sort tril triu"),
    (_NEW._replace(infer=numpy_arrays.converted), "np", "roll"),
    (_NEW._replace(infer=numpy_arrays.tiled), "np", "tile"),
    (_VIEW._replace(infer=like_tensors(arrays.expanded(None))), "np", "expand_dims"),
    (_NEW_OR_OUT._replace(infer=numpy_arrays.joined(adds_axis=True)), "np", "stack"),
    (_NEW_OR_OUT._replace(infer=numpy_arrays.joined(adds_axis=False)), "np", "concatenate"),
    # `array` and `astype` copy unless they are told not to.
    (_VIEW._replace(infer=numpy_arrays.converted), "np", "array asarray"),
    (_VIEW._replace(infer=numpy_arrays.cast), "np.ndarray", "astype"),
    (_VIEW._replace(infer=numpy_arrays.reshaped), "np np.ndarray", "reshape"),
    (_NEW._replace(infer=numpy_arrays.converted), "np.ndarray", "copy"),
    *(
        (_VIEW._replace(infer=numpy_arrays.scalar_type(dtype)), "np", dtype)
        for dtype in _SCALAR_TYPES.split()
    ),
    (
        _NEW_OR_OUT,
        "np",
        """absolute fabs divide true_divide floor_divide mod remainder fmod power float_power
        negative positive reciprocal cbrt exp2 logaddexp arcsin arccos arctan2 sinh cosh arcsinh
        arccosh arctanh hypot rad2deg degrees trunc rint conj conjugate fmax fmin heaviside gcd lcm
        equal not_equal less less_equal greater greater_equal logical_and logical_or logical_not
        logical_xor bitwise_and bitwise_or bitwise_xor invert left_shift right_shift isnan isinf
        isfinite amax amin ptp argmax argmin any all nansum nanmean nanstd nanvar nanmax nanmin
        nanargmax nanargmin trace take compress choose""",
    ),
    (Spec(Gives.VIEW, changes=("out",)), "np", "einsum round around"),
    # With `overwrite_input` or `copy=False`, these work in their argument.
    (
        Spec(Gives.ARRAY, changes=("a", "out")),
        "np",
        "median nanmedian percentile nanpercentile quantile",
    ),
    (Spec(Gives.VIEW, changes=("x",)), "np", "nan_to_num"),
    (
        _NEW,
        "np",
        """full_like logspace geomspace block append insert delete argsort argpartition partition
        lexsort searchsorted digitize bincount argwhere flatnonzero tri diagflat kron inner vdot
        tensordot cross cov corrcoef interp isclose isin setdiff1d union1d take_along_axis select
        resize angle sinc hanning hamming polyval count_nonzero ravel_multi_index""",
    ),
    (_NEW._replace(calls=("mode",), infer=rearranged(basic.unknown)), "np", "pad"),
    (_NEW._replace(varies=True), "np", "empty empty_like"),
    (
        _VIEW,
        "np",
        """asanyarray ascontiguousarray asfortranarray swapaxes moveaxis rollaxis rot90
        broadcast_to diagonal real imag diff frombuffer bool_ complex64 complex128""",
    ),
    # Each gives several arrays, for some options at least, or a Python value.
    (
        _DATA,
        "np",
        """nonzero unique average meshgrid split array_split hsplit vsplit
        atleast_1d atleast_2d atleast_3d broadcast_arrays histogram gradient indices unravel_index
        triu_indices tril_indices diag_indices ix_ intersect1d polyfit shape allclose array_equal
        isscalar issubdtype""",
    ),
    (Spec(Gives.NUMBER), "np", "ndim size"),
    (Spec(Gives.OBJECT), "np", "dtype finfo iinfo result_type"),
    (Spec(Gives.PASSIVE_BLOCK), "np", "errstate"),
    (Spec(Gives.NOTHING, writes=OUTSIDE, calls=("formatter",)), "np", "set_printoptions"),
    (_NEW._replace(infer=numpy_arrays.floating), "np.linalg", "inv cholesky"),
    (_NEW, "np.linalg", "norm pinv det solve eigvals eigvalsh matrix_rank"),
    (_VIEW, "np.linalg", "matrix_power"),
    (_DATA, "np.linalg", "eig eigh svd qr slogdet lstsq"),
    (_NEW_OR_OUT, "np.fft", "fft ifft rfft irfft fft2 ifft2"),
    (_NEW, "np.fft", "fftshift ifftshift fftfreq"),
    (
        Spec(Gives.NOTHING),
        "np.testing",
        "assert_allclose assert_equal assert_array_equal assert_almost_equal",
    ),
    (Spec(Gives.NOTHING, changes=("dst",)), "np", "copyto"),
    (Spec(Gives.NOTHING, changes=("a",)), "np", "put putmask fill_diagonal"),
    (Spec(Gives.NOTHING, changes=("arr",)), "np", "place put_along_axis"),
    (_NEW_OR_OUT, "np.ndarray", "argmax argmin any all trace take compress"),
    (Spec(Gives.VIEW, changes=("out",)), "np.ndarray", "round"),
    (_NEW, "np.ndarray", "argsort searchsorted"),
    (_VIEW, "np.ndarray", "swapaxes diagonal view conj"),
    (_DATA, "np.ndarray", "tolist item tobytes nonzero"),
    (Spec(Gives.NOTHING, changes=("self",)), "np.ndarray", "fill sort partition put resize"),
    # A file may be given open, and then its position moves.
    (Spec(Gives.DATA, reads=PATHS, changes=("file",)), "np", "load"),
    (Spec(Gives.ARRAY, reads=PATHS, changes=("file",)), "np", "fromfile"),
    (
        Spec(Gives.DATA, reads=PATHS, changes=("fname",), calls=("converters",)),
        "np",
        "loadtxt genfromtxt",
    ),
    (FILE_WRITER._replace(changes=("file",)), "np", "save savez savez_compressed"),
    (FILE_WRITER._replace(changes=("fname",)), "np", "savetxt"),
    (SEEDER, "np.random", "seed set_state"),
    (Spec(Gives.DATA, reads=SEED | DRAWS), "np.random", "get_state"),
    *(
        (spec._replace(infer=rule), holder, names)
        for spec, holder in (
            (drawn(_NEW), "np.random"),
            (_OWN_DRAW, "np.random.RandomState"),
            (_DRAW_OR_OUT, "np.random.Generator"),
        )
        for rule, names in _DISTRIBUTIONS
    ),
    (drawn(_NEW), "np.random", "ranf sample"),
    (drawn(_NEW._replace(infer=_FLOATS)), "np.random", "random_sample"),
    (drawn(_NEW._replace(infer=_INTEGERS)), "np.random", "randint"),
    (drawn(_NEW._replace(infer=numpy_arrays.drawn_by_sizes)), "np.random", "rand randn"),
    (drawn(_DATA._replace(infer=numpy_arrays.picked)), "np.random", "choice"),
    (drawn(Spec(Gives.NOTHING, changes=("x",))), "np.random", "shuffle"),
    (Spec(Gives.OBJECT, varies=True, kind="np.random.Generator"), "np.random", "default_rng"),
    (Spec(Gives.OBJECT, varies=True, kind="np.random.RandomState"), "np.random", "RandomState"),
    (_OWN_DRAW._replace(infer=_FLOATS), "np.random.RandomState", "random_sample"),
    (_OWN_DRAW._replace(infer=_INTEGERS), "np.random.RandomState", "randint"),
    (_OWN_DRAW._replace(infer=numpy_arrays.drawn_by_sizes), "np.random.RandomState", "rand randn"),
    (_DRAW_OR_OUT, "np.random.Generator", "permuted"),
    (_DRAW_OR_OUT._replace(infer=_INTEGERS), "np.random.Generator", "integers"),
    (_OWN_DRAW._replace(gives=Gives.DATA, infer=numpy_arrays.picked), _GENERATORS, "choice"),
    (_OWN_DRAW._replace(gives=Gives.NOTHING, changes=("self", "x")), _GENERATORS, "shuffle"),
    (Spec(Gives.NOTHING, changes=("self",)), "np.random.RandomState", "seed set_state"),
]

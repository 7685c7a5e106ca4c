"""What loopfix knows about TensorFlow's API. Names are canonical; see `names`."""

from __future__ import annotations

from typing import NamedTuple


def _under(prefix: str, names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names.split())


# Leading parameters, in order. They are the same in TensorFlow 1 and 2.
PARAMETERS = {
    name: tuple(parameters.split())
    for name, parameters in {
        "tf.while_loop": "cond body loop_vars shape_invariants",
        "tf.map_fn": "fn elems",
        "tf.vectorized_map": "fn elems",
        "tf.scan": "fn elems initializer",
        "tf.foldl": "fn elems initializer",
        "tf.foldr": "fn elems initializer",
        "tf.cond": "pred true_fn false_fn",
        "tf.case": "pred_fn_pairs default",
        "tf.switch_case": "branch_index branch_fns default",
        "tf.nn.dynamic_rnn": "cell inputs sequence_length initial_state dtype parallel_iterations"
        " swap_memory time_major scope",
        "tf.nn.bidirectional_dynamic_rnn": "cell_fw cell_bw inputs",
        "tf.nn.raw_rnn": "cell loop_fn",
        "tf.nn.static_rnn": "cell inputs",
        "tf.seq2seq.dynamic_decode": "decoder",
        "keras.backend.map_fn": "fn elems",
        "keras.backend.foldl": "fn elems initializer",
        "keras.backend.foldr": "fn elems initializer",
        "keras.backend.rnn": "step_function inputs initial_states go_backwards mask"
        " constants unroll",
        "keras.backend.variable": "value dtype name",
        "tf.Variable": "initial_value trainable",
        "tf.get_variable": "name shape dtype initializer",
        "tf.variable_scope": "name_or_scope default_name values initializer regularizer"
        " caching_device partitioner custom_getter reuse",
        "tf.make_template": "name_ func_",
        "tf.function": "func input_signature autograph",
        "tf.control_dependencies": "control_inputs",
        "tf.constant": "value dtype shape",
        "tf.convert_to_tensor": "value dtype",
        "tf.zeros": "shape dtype",
        "tf.ones": "shape dtype",
        "tf.fill": "dims value",
        "tf.cast": "x dtype",
        "tf.reshape": "tensor shape",
        "tf.concat": "values axis",
        "keras.backend.concatenate": "tensors axis",
        "tf.expand_dims": "input axis",
        "tf.placeholder": "dtype shape",
        "tf.TensorArray": "dtype size",
        "tf.switch": "data pred",
        "tf.merge": "inputs",
        "tf.add_to_collection": "name value",
        "tf.get_collection": "key scope",
        "tf.summary.merge_all": "key scope",
        "tf.estimator.Estimator": "model_fn",
    }.items()
}

# Loops that call `fn` with slices of `elems`, and whether they pass an accumulator first.
ELEMENT_LOOPS = {
    "tf.map_fn": False,
    "tf.vectorized_map": False,
    "keras.backend.map_fn": False,
    "tf.scan": True,
    "tf.foldl": True,
    "tf.foldr": True,
    "keras.backend.foldl": True,
    "keras.backend.foldr": True,
}
# Loops that call a cell or decoder: the parameters that hold one, and the scope that they open.
CELL_LOOPS = {
    "tf.nn.dynamic_rnn": (("cell",), "rnn"),
    "tf.nn.bidirectional_dynamic_rnn": (("cell_fw", "cell_bw"), "bidirectional_rnn"),
    "tf.nn.raw_rnn": (("cell",), "rnn"),
    "tf.seq2seq.dynamic_decode": (("decoder",), "decoder"),
}
LOOPS = frozenset(["tf.while_loop", "keras.backend.rnn", *ELEMENT_LOOPS, *CELL_LOOPS])
# They call some of their functions once outside the loop as well.
PRIMED_LOOPS = frozenset(["keras.backend.rnn", "tf.nn.raw_rnn", "tf.seq2seq.dynamic_decode"])
BRANCHES = _under("tf.", "cond case switch_case")
GRAPH_PRIMITIVES = _under("tf.", "switch merge raw_ops.Switch raw_ops.Merge")
TRACERS = _under("tf.", "function estimator.Estimator estimator.TrainSpec")
# Their function runs eagerly, when the graph is run.
PYTHON_OPS = _under("tf.", "py_func py_function numpy_function")


class Maker(NamedTuple):
    """A call that makes variables."""

    # "variable", "get_variable", "backend", "layer", "optimizer", or "metric" for whatever
    # changes its own state when it is used.
    kind: str
    value_parameter: str = ""
    builds_tensor: bool = False  # it makes its own initial tensor, in the current frame


WEIGHTED_LAYERS = _under(
    "keras.layers.",
    """Dense EinsumDense Embedding BatchNormalization LayerNormalization GroupNormalization PReLU
    Conv1D Conv2D Conv3D Convolution1D Convolution2D Convolution3D Conv1DTranspose Conv2DTranspose
    Conv3DTranspose SeparableConv1D SeparableConv2D DepthwiseConv1D DepthwiseConv2D ConvLSTM1D
    ConvLSTM2D ConvLSTM3D LSTM GRU SimpleRNN LSTMCell GRUCell SimpleRNNCell MultiHeadAttention
    AdditiveAttention Normalization""",
)
# In Keras 3 alone, these keep their seed in a variable.
SEEDED_LAYERS = _under(
    "keras.layers.",
    """Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D GaussianNoise GaussianDropout
    AlphaDropout RandomFlip RandomRotation RandomZoom RandomTranslation RandomCrop RandomContrast
    RandomBrightness""",
)
METRICS = _under(
    "keras.metrics.",
    """Mean Sum Accuracy BinaryAccuracy CategoricalAccuracy SparseCategoricalAccuracy
    TopKCategoricalAccuracy SparseTopKCategoricalAccuracy BinaryCrossentropy KLDivergence
    CategoricalCrossentropy SparseCategoricalCrossentropy MeanSquaredError RootMeanSquaredError
    MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredLogarithmicError CosineSimilarity AUC
    Precision Recall TruePositives TrueNegatives FalsePositives FalseNegatives MeanIoU Hinge""",
)
OPTIMIZERS = _under(
    "keras.optimizers.", "SGD Adam AdamW Adamax Adagrad Adadelta Adafactor Nadam RMSprop Ftrl Lion"
)
TF1_METRICS = _under(
    "tf.metrics.", "mean accuracy precision recall auc mean_squared_error mean_absolute_error"
)
VARIABLE_CLASSES = _under("tf.", "Variable VariableV1 RefVariable ResourceVariable")
MAKERS = {
    **dict.fromkeys(VARIABLE_CLASSES, Maker("variable", "initial_value")),
    **dict.fromkeys(
        _under("tf.", "get_variable get_local_variable"), Maker("get_variable", "initializer")
    ),
    **dict.fromkeys(
        _under("tf.contrib.slim.", "variable model_variable"), Maker("get_variable", "initializer")
    ),
    **dict.fromkeys(
        _under("tf.random.Generator.", "from_seed from_non_deterministic_state"), Maker("metric")
    ),
    "keras.backend.variable": Maker("backend", "value"),
    **dict.fromkeys(_under("keras.backend.", "zeros ones"), Maker("backend")),
    **dict.fromkeys(
        _under("keras.backend.", "eye random_normal_variable random_uniform_variable"),
        Maker("backend", builds_tensor=True),
    ),
    **dict.fromkeys(WEIGHTED_LAYERS | SEEDED_LAYERS, Maker("layer")),
    **dict.fromkeys(METRICS | TF1_METRICS, Maker("metric")),
    **dict.fromkeys(OPTIMIZERS, Maker("optimizer")),
}
# Objects that own, and call, the layers or cells given to them.
WRAPPERS = (
    _under("keras.layers.", "Bidirectional TimeDistributed RNN StackedRNNCells")
    | _under("tf.nn.rnn_cell.", "MultiRNNCell DropoutWrapper ResidualWrapper DeviceWrapper")
    | _under("tf.nn.rnn_cell.", "OutputProjectionWrapper InputProjectionWrapper HighwayWrapper")
    | _under("tf.nn.rnn_cell.", "EmbeddingWrapper AttentionCellWrapper")
    | _under("tf.seq2seq.", "AttentionWrapper BasicDecoder BeamSearchDecoder")
    | _under("tf.seq2seq.", "GreedyEmbeddingHelper SampleEmbeddingHelper")
    | {"keras.Sequential"}
)
SESSIONS = _under("tf.", "Session InteractiveSession get_default_session") | {
    "keras.backend.get_session"
}
FINALIZING_SESSIONS = _under(
    "tf.train.", "MonitoredTrainingSession MonitoredSession SingularMonitoredSession Supervisor"
)
GRAPH_RESETS = frozenset(["tf.reset_default_graph", "keras.backend.clear_session"])
ASSIGNMENTS = frozenset(
    """assign assign_add assign_sub scatter_update scatter_add scatter_sub scatter_nd_update
    scatter_nd_add scatter_nd_sub""".split()
)
ARRAY_UPDATES = frozenset(["write", "scatter", "unstack", "split"])
TRAINING_OPS = frozenset(["minimize", "apply_gradients"])
UPDATES = ASSIGNMENTS | ARRAY_UPDATES | TRAINING_OPS
SUMMARIES = _under("tf.summary.", "scalar histogram image audio text tensor_summary")
LOSSES = _under(
    "tf.losses.",
    """mean_squared_error absolute_difference softmax_cross_entropy sigmoid_cross_entropy
    sparse_softmax_cross_entropy log_loss hinge_loss huber_loss cosine_distance""",
)
GRAPH_KEYS = {
    "tf.GraphKeys.UPDATE_OPS": "update_ops",
    "tf.GraphKeys.SUMMARIES": "summaries",
    "tf.GraphKeys.LOSSES": "losses",
    "tf.GraphKeys.REGULARIZATION_LOSSES": "regularization_losses",
}
DTYPES = _under(
    "tf.",
    """float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 bool string complex64
    complex128""",
)

# Ops by the last part of their name, in any of OP_NAMESPACES. A call that is in none of these
# tables gives an unknown value, never a finding.
OP_NAMESPACES = _under("tf", ".math .nn .linalg .random .image") | {"tf", "keras.backend"}
ELEMENTWISE_OPS = frozenset(
    """abs add subtract multiply divide div truediv floordiv floormod mod negative pow square sqrt
    rsqrt exp expm1 log log1p sin cos tan tanh atan sigmoid softplus softsign relu relu6 elu selu
    gelu leaky_relu softmax log_softmax sign floor ceil round maximum minimum reciprocal identity
    stop_gradient clip_by_value clip_by_norm cumsum cumprod l2_normalize squared_difference
    bias_add erf lgamma reverse roll sort scalar_mul divide_no_nan""".split()
)
COMPARISON_OPS = frozenset(
    """equal not_equal less less_equal greater greater_equal logical_and logical_or logical_not
    logical_xor is_nan is_inf is_finite reduce_all reduce_any in_top_k sequence_mask""".split()
)
REDUCING_OPS = frozenset(
    """reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_logsumexp reduce_std
    reduce_variance norm l2_loss sum mean max min""".split()
)
RANDOM_OPS = frozenset(
    """normal uniform truncated_normal gamma poisson categorical shuffle random_normal
    random_uniform random_gamma random_poisson random_shuffle multinomial dropout""".split()
)
INDEX_OPS = {
    **dict.fromkeys(["argmax", "argmin", "count_nonzero", "to_int64"], "int64"),
    **dict.fromkeys(["shape", "size", "rank", "argsort", "to_int32"], "int32"),
    **dict.fromkeys(["to_float", "one_hot", "eye"], "float32"),
}
OTHER_OPS = frozenset(
    """constant zeros ones fill zeros_like ones_like range linspace cast reshape concat concatenate
    stack expand_dims squeeze transpose tile pad slice strided_slice gather gather_nd boolean_mask
    where matmul matvec dot tensordot einsum add_n diag diag_part band_part trace inv det cholesky
    solve matrix_inverse broadcast_to repeat scatter_nd tensor_scatter_nd_update ensure_shape
    tensor_scatter_nd_add segment_sum unsorted_segment_sum embedding_lookup conv1d conv2d conv3d
    conv2d_transpose max_pool avg_pool xw_plus_b batch_normalization resize reverse_sequence
    softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2 global_norm
    sparse_softmax_cross_entropy_with_logits sigmoid_cross_entropy_with_logits stateless_normal
    stateless_uniform convert_to_tensor placeholder placeholder_with_default Print""".split()
)
LIST_OPS = frozenset("split unstack meshgrid moments top_k unique gradients".split())
# Calls that add nodes to the graph but give no tensor.
EFFECT_OPS = _under(
    "tf.",
    """group no_op global_variables_initializer local_variables_initializer variables_initializer
    initialize_all_variables tables_initializer train.Saver""",
)
_TENSOR_OPS = ELEMENTWISE_OPS | COMPARISON_OPS | REDUCING_OPS | RANDOM_OPS | OTHER_OPS
OPS = _TENSOR_OPS | LIST_OPS | frozenset(INDEX_OPS)

# Decorators and context managers, by last name, that do not move or memoize what they wrap.
PLAIN_DECORATORS = frozenset(
    """abstractmethod override overload final wraps tf_export keras_export deprecated
    deprecated_args deprecated_arg_values deprecated_endpoints add_dispatch_support
    configurable with_name_scope register_keras_serializable custom_gradient default
    do_not_doc_inheritable do_not_generate_docs""".split()
)
PLAIN_MANAGERS = frozenset(
    """name_scope name_scope_v2 GradientTape open catch_warnings nullcontext
    TemporaryDirectory""".split()
)
PLACEMENT_MANAGERS = frozenset("device colocate_with arg_scope scope as_default jit_scope".split())


def op_name(name: str) -> str:
    """The op that a canonical name calls, or the empty string."""
    namespace, _, last = name.rpartition(".")
    return last if last in OPS and namespace in OP_NAMESPACES else ""


def is_known(name: str) -> bool:
    return name in PARAMETERS or name in MAKERS or name in DTYPES or bool(op_name(name))

"""The calls that open a frame or trace a function."""

from loopfix.specs.names import under

# Loops that call `fn` with slices of `elems`, and whether they pass an accumulator first.
ELEMENT_LOOPS = {
    **dict.fromkeys(["tf.map_fn", "tf.vectorized_map", "keras.backend.map_fn"], False),
    **dict.fromkeys(
        under("tf.", "scan foldl foldr") | under("keras.backend.", "foldl foldr"), True
    ),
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
BRANCHES = under("tf.", "cond case switch_case")
SWITCHES = under("tf.", "switch raw_ops.Switch")
MERGES = under("tf.", "merge raw_ops.Merge")
GRAPH_PRIMITIVES = SWITCHES | MERGES
TRACERS = under("tf.", "function estimator.Estimator estimator.TrainSpec")
# Their function runs eagerly, when the graph is run.
PYTHON_OPS = under("tf.", "py_func py_function numpy_function")
EAGER_SWITCHES = under("tf.config.", "run_functions_eagerly experimental_run_functions_eagerly")
DATASET_DEBUG_MODE = "tf.data.experimental.enable_debug_mode"

DATASET_SOURCES = (
    under("tf.data.Dataset.", "from_tensor_slices from_tensors from_generator range zip list_files")
    | under("tf.data.", "TFRecordDataset TextLineDataset FixedLengthRecordDataset")
    | under("keras.utils.", "image_dataset_from_directory text_dataset_from_directory")
)
# The methods of a dataset that trace a function, and the others that give a dataset.
DATASET_MAPS = under("", "map filter flat_map interleave scan")
DATASET_STEPS = under(
    "",
    """batch padded_batch shuffle repeat take skip prefetch cache unbatch enumerate concatenate
    shard window apply with_options""",
)

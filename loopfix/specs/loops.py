"""The calls that open a frame or trace a function. docs/loops.md is made from this file."""

from __future__ import annotations

from typing import NamedTuple

from loopfix.specs.names import under


class ElementLoop(NamedTuple):
    """A loop that calls a function with slices. The first three name its parameters."""

    function: str = "fn"
    elements: str = "elems"
    start: str = ""  # of the accumulator that it passes first, if it has one
    stacks: bool = True  # its result has a row for each slice
    gives_pair: bool = False  # the function returns the accumulator and an output
    converts: bool = False  # AutoGraph may convert the function
    is_primed: bool = False  # the function is also called once outside the loop


class CallbackLoop(NamedTuple):
    """A library's own loop, which calls some of its arguments with tensors."""

    parameters: str
    functions: str
    is_primed: bool = True  # it calls them more than once, and not only in the loop
    gives_tensors: bool = False  # each argument is one tensor, and no nest


class Branching(NamedTuple):
    parameters: str
    functions: str
    table: str = ""  # the parameter that holds further branches
    folds: bool = False  # a test that is known while tracing makes no branch
    takes_tensors: bool = False  # in place of functions


WHILE_LOOPS = frozenset(["tf.while_loop", "keras.ops.while_loop"])
_FOLD = ElementLoop(start="initializer", stacks=False)
ELEMENT_LOOPS = {
    **dict.fromkeys(["tf.map_fn", "keras.backend.map_fn"], ElementLoop(converts=True)),
    "tf.vectorized_map": ElementLoop(),
    "tf.scan": ElementLoop(start="initializer"),
    **dict.fromkeys(under("tf.", "foldl foldr") | under("keras.backend.", "foldl foldr"), _FOLD),
    "keras.ops.map": ElementLoop("f", "xs", is_primed=True),
    "keras.ops.vectorized_map": ElementLoop("function", "elements"),
    "keras.ops.scan": ElementLoop("f", "xs", "init", gives_pair=True),
}
# Loops that call a cell or decoder: the parameters that hold some, and the scope that they open.
CELL_LOOPS = {
    "tf.nn.dynamic_rnn": (("cell",), "rnn"),
    "tf.nn.bidirectional_dynamic_rnn": (("cell_fw", "cell_bw"), "bidirectional_rnn"),
    "tf.nn.rnn_cell.stack_bidirectional_dynamic_rnn": (
        ("cells_fw", "cells_bw"),
        "stack_bidirectional_rnn",
    ),
    "tf.nn.raw_rnn": (("cell",), "rnn"),
    "tf.seq2seq.dynamic_decode": (("decoder",), "decoder"),
}
# These unroll their steps, each in a branch if they are given lengths.
STATIC_LOOPS = {
    "tf.nn.static_rnn": ("cell",),
    "tf.nn.static_bidirectional_rnn": ("cell_fw", "cell_bw"),
}
KERAS_STEPS = frozenset(["keras.backend.rnn", "keras.layers.RNN"])

# Samplers' kernels, with their first parameter.
KERNELS = {
    **dict.fromkeys(
        under(
            "tfp.mcmc.",
            """HamiltonianMonteCarlo NoUTurnSampler RandomWalkMetropolis SliceSampler
            MetropolisAdjustedLangevinAlgorithm""",
        ),
        "target_log_prob_fn",
    ),
    **dict.fromkeys(
        under(
            "tfp.mcmc.",
            "SimpleStepSizeAdaptation DualAveragingStepSizeAdaptation TransformedTransitionKernel",
        ),
        "inner_kernel",
    ),
}
SOLVERS = under("tfp.math.ode.", "DormandPrince BDF")
CALLBACK_LOOPS = {
    "tf.contrib.integrate.odeint": CallbackLoop("func y0 t", "func", gives_tensors=True),
    "tf.contrib.integrate.odeint_fixed": CallbackLoop("func y0 t", "func", gives_tensors=True),
    "tf.tpu.while_loop": CallbackLoop("condition body inputs", "condition body", False),
    "tf.tpu.repeat": CallbackLoop("n body inputs", "body", False),
    "tfp.mcmc.sample_chain": CallbackLoop(
        """num_results current_state previous_kernel_results kernel num_burnin_steps
        num_steps_between_results trace_fn""",
        "kernel trace_fn",
    ),
    **dict.fromkeys(
        under("tfp.optimizer.", "bfgs_minimize lbfgs_minimize"),
        CallbackLoop("value_and_gradients_function", "value_and_gradients_function", True, True),
    ),
    "tfp.optimizer.nelder_mead_minimize": CallbackLoop(
        "objective_function", "objective_function", gives_tensors=True
    ),
    **{f"{solver}.solve": CallbackLoop("ode_fn", "ode_fn") for solver in SOLVERS},
}
LOOPS = frozenset(
    [
        *WHILE_LOOPS,
        "keras.ops.fori_loop",
        *KERAS_STEPS,
        *ELEMENT_LOOPS,
        *CELL_LOOPS,
        *CALLBACK_LOOPS,
    ]
)
# What these build outside the loop counts towards their results too.
PRIMED_LOOPS = {
    "tf.nn.raw_rnn",
    *KERAS_STEPS,
    *(name for name, loop in (ELEMENT_LOOPS | CALLBACK_LOOPS).items() if loop.is_primed),
}
# Even in eager code, these make tensors of what they are given, and check each result.
CONVERTING = under("tf.", "map_fn scan") | under("keras.", "backend.map_fn ops.map ops.scan")

_COND = Branching("pred true_fn false_fn", "true_fn false_fn fn1 fn2")
_SMART_COND = Branching("pred true_fn false_fn", "true_fn false_fn", folds=True)
BRANCHES = {
    "tf.cond": _COND,
    "tf.case": Branching("pred_fn_pairs default", "default", "pred_fn_pairs"),
    "tf.switch_case": Branching("branch_index branch_fns default", "default", "branch_fns"),
    "tf.smart_cond": _SMART_COND,
    "keras.ops.cond": _SMART_COND,
    "keras.ops.switch": Branching("index branches", "", "branches"),
    "keras.backend.switch": Branching(
        "condition then_expression else_expression",
        "then_expression else_expression",
        takes_tensors=True,
    ),
}
SWITCHES = under("tf.", "switch raw_ops.Switch")
MERGES = under("tf.", "merge raw_ops.Merge")
GRAPH_PRIMITIVES = SWITCHES | MERGES
TRACERS = under("tf.", "function wrap_function estimator.Estimator estimator.TrainSpec")
# Their function runs eagerly, when the graph is run.
PYTHON_OPS = under("tf.", "py_func py_function numpy_function")
EAGER_SWITCHES = under("tf.config.", "run_functions_eagerly experimental_run_functions_eagerly")
DATASET_DEBUG_MODE = "tf.data.experimental.enable_debug_mode"

DATASET_SOURCES = (
    under("tf.data.Dataset.", "from_tensor_slices from_tensors from_generator range zip list_files")
    | under("tf.data.", "TFRecordDataset TextLineDataset FixedLengthRecordDataset")
    | under("keras.utils.", "image_dataset_from_directory text_dataset_from_directory")
)
# The methods of a dataset that trace functions, and the others that give a dataset.
DATASET_MAPS = under(
    "",
    """map filter flat_map interleave scan reduce take_while group_by_window
    bucket_by_sequence_length rejection_resample""",
)
DATASET_STEPS = under(
    "",
    """batch padded_batch shuffle repeat take skip prefetch cache unbatch enumerate concatenate
    shard window apply with_options""",
)
# Those among both that leave the elements as they are.
DATASET_KEEPERS = under(
    "", "filter take_while shuffle repeat take skip prefetch cache shard with_options"
)
# What `Dataset.apply` is given, where that traces functions.
DATASET_TRANSFORMS = under(
    "tf.data.experimental.",
    "scan take_while group_by_window bucket_by_sequence_length map_and_batch parallel_interleave",
)
DISTRIBUTORS = under("", "experimental_distribute_dataset distribute_datasets_from_function")
# Each has an effect. A pure op that XLA lacks does no harm where its result is not used.
NOT_IN_XLA = PYTHON_OPS | under("tf.", "print Print timestamp")

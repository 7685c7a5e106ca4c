"""TensorFlow's calls that read or change variables, collections, files and the terminal."""

from loopfix.specs.effects import (
    COLLECTIONS,
    FILE_WRITER,
    FILES,
    LOGGER,
    NAMES,
    OPS,
    OUTPUT,
    OUTSIDE,
    PATHS,
    RUNTIME,
)
from loopfix.specs.infer import basic
from loopfix.specs.record import Gives, Row, Spec

_ASSERTS = """assert_equal assert_none_equal assert_greater assert_greater_equal assert_less
    assert_less_equal assert_near assert_negative assert_non_negative assert_positive
    assert_non_positive assert_rank assert_rank_at_least assert_rank_in assert_type assert_integer
    Assert"""
_SCATTERS = """scatter_update scatter_add scatter_sub scatter_mul scatter_div scatter_max
    scatter_min scatter_nd_update scatter_nd_add scatter_nd_sub batch_scatter_update"""
_WRITER = Spec(Gives.TENSOR, changes=("self",), infer=basic.of_variable)

ROWS: list[Row] = [
    (_WRITER._replace(changes=("ref",)), "tf", f"assign assign_add assign_sub {_SCATTERS}"),
    (_WRITER._replace(changes=("ref",)), "tf", "count_up_to"),
    (_WRITER, "tf.Variable", f"assign assign_add assign_sub count_up_to {_SCATTERS}"),
    (_WRITER, "tf.Variable", "scatter_nd_max scatter_nd_min"),
    (Spec(Gives.NOTHING, reads=RUNTIME, changes=("self",)), "tf.Variable", "load"),
    (Spec(Gives.NOTHING, changes=("self",)), "tf.Variable", "set_shape"),
    # A reference variable answers `value` with the read that was built when it was made.
    (Spec(Gives.SAME_TENSOR, infer=basic.of_variable), "tf.Variable", "value initialized_value"),
    (Spec(Gives.TENSOR, infer=basic.of_variable), "tf.Variable", "read_value"),
    (Spec(Gives.TENSOR), "tf.Variable", "sparse_read gather_nd"),
    (Spec(Gives.ARRAY), "tf.Variable", "numpy"),
    (Spec(Gives.OBJECT, kind="tf.TensorShape"), "tf.Variable", "get_shape"),
    (Spec(Gives.OBJECT), "tf.Variable", "ref experimental_ref"),
    (Spec(Gives.TENSOR, infer=basic.typed("bool")), "tf", "is_variable_initialized"),
    (Spec(Gives.OP), "tf", "group no_op"),
    (Spec(Gives.OP, changes=("var_list",)), "tf", "variables_initializer initialize_variables"),
    (
        Spec(Gives.OP, reads=COLLECTIONS),
        "tf",
        """global_variables_initializer local_variables_initializer tables_initializer
        initialize_all_variables initialize_local_variables initialize_all_tables""",
    ),
    (Spec(Gives.OP, reads=COLLECTIONS), "tf.initializers", "global_variables local_variables"),
    # With a scope, these pick by name.
    (
        Spec(Gives.OBJECT, reads=COLLECTIONS | NAMES),
        "tf",
        """trainable_variables global_variables local_variables model_variables all_variables
        moving_average_variables""",
    ),
    (
        Spec(Gives.OBJECT, reads=COLLECTIONS | NAMES),
        "tf.contrib.slim tf.contrib.framework",
        """get_variables get_model_variables get_trainable_variables get_variables_to_restore
        get_variables_by_name""",
    ),
    (Spec(Gives.OBJECT, reads=COLLECTIONS | NAMES), "tf.train", "get_global_step"),
    (
        Spec(Gives.OBJECT, reads=COLLECTIONS, writes=COLLECTIONS),
        "tf.train",
        "get_or_create_global_step",
    ),
    (
        Spec(Gives.OBJECT, reads=NAMES | OPS),
        "tf.Graph",
        "get_tensor_by_name get_operation_by_name as_graph_element",
    ),
    (Spec(Gives.OBJECT, reads=NAMES), "tf.Graph", "get_operations as_graph_def"),
    (Spec(Gives.TEXT, reads=NAMES), "tf.Graph", "get_name_scope"),
    (Spec(Gives.TEXT, reads=NAMES), "tf", "get_current_name_scope"),
    (Spec(Gives.OP, writes=OUTPUT), "tf", "print"),
    (Spec(Gives.TENSOR, writes=OUTSIDE, infer=basic.same), "tf", "Print"),
    (Spec(Gives.OP, writes=OUTSIDE), "tf tf.debugging", _ASSERTS),
    (Spec(Gives.OP, writes=OUTSIDE), "tf.debugging", "assert_shapes"),
    (Spec(Gives.TENSOR, writes=OUTSIDE, infer=basic.same), "tf tf.debugging", "check_numerics"),
    (Spec(Gives.TENSOR, writes=OUTSIDE), "tf.debugging", "assert_all_finite"),
    (Spec(Gives.TENSOR, reads=OUTSIDE, varies=True), "tf", "timestamp"),
    (Spec(Gives.TENSOR, reads=PATHS), "tf tf.io", "read_file matching_files"),
    (Spec(Gives.OP, reads=PATHS, writes=FILES), "tf tf.io", "write_file"),
    (Spec(Gives.DATA, reads=PATHS), "tf.io.gfile", "exists isdir glob listdir"),
    (Spec(Gives.DATA, reads=PATHS), "tf.gfile", "Exists IsDirectory Glob ListDirectory"),
    (FILE_WRITER, "tf.io.gfile", "makedirs mkdir remove rmtree copy rename"),
    (FILE_WRITER, "tf.gfile", "MakeDirs MkDir Remove DeleteRecursively Copy Rename"),
    (Spec(Gives.PASSIVE_BLOCK, reads=PATHS, writes=FILES), "tf.io.gfile tf.gfile", "GFile"),
    (Spec(Gives.PASSIVE_BLOCK, reads=PATHS, writes=FILES), "tf.gfile", "Open FastGFile"),
    (Spec(Gives.DATA, reads=PATHS), "tf.train", "latest_checkpoint get_checkpoint_state"),
    (LOGGER, "tf.logging", "debug info warn warning error log vlog set_verbosity"),
    (Spec(Gives.OBJECT, kind="logging.Logger"), "tf", "get_logger"),
]

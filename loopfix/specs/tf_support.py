"""TensorFlow's calls that build no op: inspectors, set-up, context managers and decorators."""

from loopfix.specs.effects import RUNTIME, SEED
from loopfix.specs.record import Gives, Row, Spec

_NESTS = "tf.nest tf.contrib.framework.nest"
_SHAPE = Spec(Gives.OBJECT, kind="tf.TensorShape")
_SET_UP = Spec(Gives.NOTHING, writes=RUNTIME)
_JIT_SCOPE = Spec(Gives.BLOCK, calls=("compile_ops",))
_CONFIGS = "tf.config tf.config.experimental"

ROWS: list[Row] = [
    (Spec(Gives.DATA), "tf", "is_tensor is_symbolic_tensor get_static_value dimension_value"),
    (Spec(Gives.DATA), "tf.contrib.framework", "is_tensor"),
    (Spec(Gives.DATA), "tf.compat", "dimension_value as_bytes"),
    (Spec(Gives.TEXT), "tf.compat", "as_str as_text as_str_any"),
    (Spec(Gives.OBJECT), "tf tf.dtypes", "as_dtype"),
    (
        Spec(Gives.OBJECT),
        "tf",
        """Module TensorSpec RaggedTensorSpec SparseTensorSpec Dimension ConfigProto GPUOptions
        RunOptions""",
    ),
    (
        Spec(Gives.OBJECT),
        "tf",
        "fixed_size_partitioner variable_axis_size_partitioner min_max_variable_partitioner",
    ),
    (Spec(Gives.OBJECT), "tf.contrib.layers tf.contrib.slim", "l1_regularizer l2_regularizer"),
    (_SHAPE, "tf", "TensorShape broadcast_static_shape"),
    (_SHAPE, "tf.TensorShape", "concatenate merge_with with_rank with_rank_at_least"),
    (
        Spec(Gives.DATA),
        "tf.TensorShape",
        "as_list num_elements is_fully_defined is_compatible_with",
    ),
    (Spec(Gives.NOTHING), "tf.TensorShape", "assert_has_rank assert_is_compatible_with"),
    (Spec(Gives.DATA), _NESTS, "flatten pack_sequence_as is_nested"),
    (Spec(Gives.DATA), "tf.contrib.framework.nest", "is_sequence"),
    (Spec(Gives.NOTHING), _NESTS, "assert_same_structure"),
    (
        Spec(Gives.DATA, reads=RUNTIME),
        "tf",
        """executing_eagerly executing_eagerly_outside_functions inside_function
        control_flow_v2_enabled resource_variables_enabled""",
    ),
    (Spec(Gives.DATA, reads=RUNTIME), _CONFIGS, "list_physical_devices get_visible_devices"),
    (Spec(Gives.DATA, reads=RUNTIME), "tf.config", "functions_run_eagerly"),
    (Spec(Gives.DATA), "tf.test", "is_built_with_cuda"),
    # These start the devices, after which they cannot be set up.
    (Spec(Gives.DATA, reads=RUNTIME, writes=RUNTIME), _CONFIGS, "list_logical_devices"),
    (
        Spec(Gives.DATA, reads=RUNTIME, writes=RUNTIME),
        "tf.test",
        "is_gpu_available gpu_device_name",
    ),
    (
        _SET_UP,
        "tf",
        """enable_eager_execution disable_eager_execution enable_v2_behavior disable_v2_behavior
        enable_control_flow_v2 disable_control_flow_v2 enable_resource_variables
        disable_resource_variables enable_tensor_equality disable_tensor_equality
        enable_v2_tensorshape disable_v2_tensorshape""",
    ),
    (_SET_UP, _CONFIGS, "set_visible_devices"),
    (_SET_UP, "tf.config", "set_soft_device_placement set_logical_device_configuration"),
    (
        _SET_UP,
        "tf.config.experimental",
        "set_memory_growth set_virtual_device_configuration enable_tensor_float_32_execution",
    ),
    (Spec(Gives.NOTHING, writes=RUNTIME | SEED), "tf.config.experimental", "enable_op_determinism"),
    (
        _SET_UP,
        "tf.config.threading",
        "set_inter_op_parallelism_threads set_intra_op_parallelism_threads",
    ),
    (_SET_UP, "tf.config.optimizer", "set_jit set_experimental_options"),
    (_SET_UP, "tf.debugging", "set_log_device_placement"),
    (Spec(Gives.BLOCK, calls=("device_name_or_function",)), "tf tf.Graph", "device"),
    (Spec(Gives.BLOCK), "tf tf.Graph", "colocate_with container"),
    (Spec(Gives.BLOCK), "tf.Graph", "gradient_override_map"),
    (Spec(Gives.BLOCK), "tf.contrib.slim tf.contrib.framework", "arg_scope"),
    (_JIT_SCOPE, "tf.xla.experimental", "jit_scope"),
    (_JIT_SCOPE, "tf.contrib.compiler.jit", "experimental_jit_scope"),
    # No FUNCTION: of the pair that the decorated function returns, its caller gets the first.
    (Spec(Gives.OBJECT), "tf", "custom_gradient"),
    (Spec(Gives.DECORATOR), "tf.python.util.tf_export", "tf_export keras_export"),
    (
        Spec(Gives.DECORATOR),
        "tf.python.util.deprecation",
        "deprecated deprecated_args deprecated_arg_values deprecated_endpoints",
    ),
    (
        Spec(Gives.DECORATOR),
        "tf.contrib.framework",
        "deprecated deprecated_args deprecated_arg_values",
    ),
    (Spec(Gives.FUNCTION), "tf.python.util.dispatch", "add_dispatch_support"),
    (
        Spec(Gives.FUNCTION),
        "tf.tools.docs.doc_controls",
        "do_not_generate_docs do_not_doc_inheritable for_subclass_implementers",
    ),
]

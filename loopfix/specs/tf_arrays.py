"""TensorFlow's ops that make, convert and rearrange tensors, dense or sparse."""

from loopfix.specs import infer
from loopfix.specs.record import Gives, Row, Spec


def _op(rule: infer.Rule | None = None) -> Spec:
    return Spec(Gives.TENSOR, infer=rule)


def _conversion(rule: infer.Rule) -> Spec:
    return Spec(Gives.SAME_TENSOR, infer=rule)


_TENSOR_ARRAY = Spec(Gives.NEST, kind="tf.TensorArray")

ROWS: list[Row] = [
    (_op(infer.converted), "tf", "constant zeros_like ones_like"),
    (_conversion(infer.converted), "tf", "convert_to_tensor"),
    (_conversion(infer.typed(None, infer.same, "dtype")), "tf tf.dtypes", "cast saturate_cast"),
    (_conversion(infer.typed("float32", infer.same)), "tf", "to_float"),
    (_conversion(infer.typed("float64", infer.same)), "tf", "to_double"),
    (_conversion(infer.typed("int32", infer.same)), "tf", "to_int32"),
    (_conversion(infer.typed("int64", infer.same)), "tf", "to_int64"),
    (_op(infer.fresh), "tf", "zeros ones"),
    (_op(infer.reshaped), "tf", "fill reshape broadcast_to"),
    (_op(infer.counted), "tf", "range"),
    (_op(infer.spaced), "tf", "linspace lin_space"),
    (_op(infer.one_hot), "tf", "one_hot"),
    (_op(infer.typed("bool", unless="dtype")), "tf", "sequence_mask"),
    (Spec(Gives.TENSOR, varies=True, infer=infer.fresh), "tf", "placeholder"),
    (Spec(Gives.TENSOR, varies=True, infer=infer.reshaped), "tf", "placeholder_with_default"),
    (Spec(Gives.NEST, varies=True), "tf", "sparse_placeholder"),
    (_op(infer.typed("int32", infer.dimensions, "out_type")), "tf", "shape"),
    (_op(infer.typed("int32", infer.scalar, "out_type")), "tf", "size rank"),
    (_op(infer.typed("int32")), "tf", "argsort"),
    (_op(infer.same), "tf", "identity stop_gradient reverse reverse_v2 roll"),
    (_op(infer.expanded(None)), "tf", "expand_dims"),
    (_op(infer.concatenated), "tf", "concat"),
    (_conversion(infer.stacked), "tf", "stack"),  # it hands back a tensor given for the list
    (_op(infer.chosen), "tf", "where where_v2"),
    (
        _op(infer.same_dtype),
        "tf",
        """squeeze transpose tile pad slice strided_slice gather gather_nd batch_gather sort
        boolean_mask repeat ensure_shape reverse_sequence tensor_scatter_nd_update
        tensor_scatter_nd_add tensor_scatter_nd_sub tensor_scatter_nd_max tensor_scatter_nd_min
        tensor_scatter_update tensor_scatter_add tensor_scatter_sub""",
    ),
    (
        _op(),
        "tf",
        """scatter_nd bitcast searchsorted dynamic_stitch broadcast_dynamic_shape unravel_index
        space_to_batch_nd batch_to_space_nd space_to_depth depth_to_space edit_distance""",
    ),
    (
        Spec(Gives.TENSORS),
        "tf",
        """split unstack meshgrid unique unique_with_counts dynamic_partition shape_n identity_n
        setdiff1d tuple""",
    ),
    (_TENSOR_ARRAY, "tf", "TensorArray"),
    (_TENSOR_ARRAY, "tf.TensorArray", "identity"),
    # Eager code changes an array in place, and a read may clear the slot.
    (_TENSOR_ARRAY._replace(changes=("self",)), "tf.TensorArray", "write scatter unstack split"),
    (Spec(Gives.TENSOR, changes=("self",)), "tf.TensorArray", "read gather stack concat"),
    (Spec(Gives.SAME_TENSOR, infer=infer.typed("int32")), "tf.TensorArray", "size"),
    (Spec(Gives.NEST), "tf tf.sparse", "SparseTensor"),
    (
        Spec(Gives.NEST),
        "tf.sparse",
        "add concat expand_dims eye from_dense reduce_max reduce_sum reorder reshape transpose",
    ),
    (Spec(Gives.NEST), "tf", "sparse_add sparse_reorder sparse_reshape sparse_transpose"),
    (_op(), "tf.sparse", "to_dense sparse_dense_matmul"),
    (_op(), "tf", "sparse_tensor_to_dense sparse_tensor_dense_matmul sparse_to_dense"),
]

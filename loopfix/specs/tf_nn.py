"""The ops of `tf.nn` that make no variables and call no cell."""

from loopfix.specs import infer
from loopfix.specs.record import Gives, Row, Spec

ROWS: list[Row] = [
    (Spec(Gives.TENSOR, infer=infer.same), "tf.nn", "relu relu6"),
    (
        Spec(Gives.TENSOR, infer=infer.floating),
        "tf.nn",
        """elu selu gelu silu swish leaky_relu sigmoid tanh softplus softsign softmax log_softmax
        l2_normalize""",
    ),
    (Spec(Gives.TENSOR, infer=infer.clipped), "tf.nn", "bias_add"),
    (Spec(Gives.TENSOR, infer=infer.scalar), "tf.nn", "l2_loss"),
    (
        Spec(Gives.TENSOR, infer=infer.same_dtype),
        "tf.nn",
        """conv1d conv2d conv3d conv2d_transpose max_pool avg_pool xw_plus_b batch_normalization
        embedding_lookup softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2
        sparse_softmax_cross_entropy_with_logits sigmoid_cross_entropy_with_logits""",
    ),
    (
        Spec(Gives.TENSOR),
        "tf.nn",
        """crelu convolution atrous_conv2d conv1d_transpose conv3d_transpose depthwise_conv2d
        separable_conv2d pool max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d
        lrn local_response_normalization relu_layer weighted_cross_entropy_with_logits
        log_poisson_loss zero_fraction space_to_depth depth_to_space""",
    ),
    (
        Spec(Gives.TENSORS),
        "tf.nn",
        "moments weighted_moments fused_batch_norm max_pool_with_argmax",
    ),
    (Spec(Gives.NEST), "tf.nn", "ctc_greedy_decoder ctc_beam_search_decoder"),
]

"""How a model uses what it learns."""

import re

SUMS, FACTORS = ("Add", "add"), ("Multiply", "multiply")
ARITHMETIC = (*SUMS, *FACTORS, *"Subtract subtract Divide divide truediv Power pow".split())
# The ops that take a kernel or a bias, and those whose first operand is a table.
PRODUCTS = frozenset(
    """MatrixMultiply matmul matvec einsum tensordot bias_add xw_plus_b convolution conv conv1d
    conv2d conv3d conv2d_transpose depthwise_conv2d""".split()
)
BOUNDS = frozenset(
    """minimum maximum clip_by_value GreaterThan GreaterThanEqual LessThan LessThanEqual greater
    greater_equal less less_equal""".split()
)
BLANKS = ("zeros", "ones", "zeros_like", "ones_like")
LOOKUPS = frozenset("embedding_lookup gather gather_nd take".split())
# What weight decay does with a weight, which says nothing against its being one.
FOR_DECAY = ("tf.add_to_collection", "tf.add_to_collections", "tf.nn.l2_loss")
# The calls that give a gradient, or None, for each variable of a list.
GRADIENT_LISTS = (".gradient", ".compute_gradients", "tf.gradients")
# In the names of a loop over the layers of a stack.
DEPTH_WORDS = re.compile(r"layer(?!s\.)|depth|block", re.IGNORECASE)

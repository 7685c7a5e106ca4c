"""Which ops pass a gradient on, by the last names of their calls or by Python's operators."""

# No gradient but zero passes these, and their authors know it.
STOPS = frozenset(
    """stop_gradient argmax argmin argsort shape size rank zeros_like ones_like one_hot categorical
    multinomial round rint floor ceil sign floordiv FloorDivide""".split()
)
# A gradient surely passes these, to each operand that is a float.
SMOOTH = frozenset(
    """Add Subtract Multiply Divide Power Minus MatrixMultiply add subtract multiply divide pow
    negative add_n matmul tensordot einsum square squared_difference sqrt rsqrt exp log abs norm
    global_norm l2_loss l2_normalize maximum minimum relu softplus sigmoid tanh sin cos reduce_sum
    reduce_mean reduce_max reduce_min reshape squeeze expand_dims transpose concat stack unstack
    split gather slice cast identity clip_by_value""".split()
)

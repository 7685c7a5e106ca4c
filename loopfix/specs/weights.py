"""How a model uses what it learns."""

import re

SUMS, FACTORS = ("Add", "add"), ("Multiply", "multiply")
ARITHMETIC = (*SUMS, *FACTORS, *"Subtract subtract Divide divide truediv Power pow".split())
# How the names begin of the ops that take a kernel, a table or a bias.
PRODUCTS = tuple("mat Mat conv1 conv2 einsum tensordot embedding gather bias_add xw_".split())
# The calls that give a gradient, or None, for each variable of a list.
GRADIENT_LISTS = (".gradient", ".compute_gradients", "tf.gradients")
NO_GRADIENT = (
    *("Comparison", "Less", "Greater"),
    *("tf.stop_gradient", "tf.round", "tf.floor", "tf.ceil", "FloorDivide"),
)
# In the bound of a loop over the layers of a stack.
DEPTH_WORDS = re.compile("layer|depth|block", re.IGNORECASE)

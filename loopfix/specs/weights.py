"""How a model uses what it learns. Ops go by their last names."""

import re

SUMS, FACTORS = ("Add", "add"), ("Multiply", "multiply")
# How the names begin of the ops that take a kernel, a table or a bias.
PRODUCTS = tuple("mat Mat conv1 conv2 einsum tensordot embedding gather bias_add xw_".split())
# In the bound of a loop over the layers of a stack.
DEPTH_WORDS = re.compile("layer|depth|block", re.IGNORECASE)

"""What the ops behind a mask say of how many items it keeps. The names are a tensor's `op`."""

from loopfix.specs.names import under

# None of them ranks the items, as a sort would, which keeps as many in each row.
UNRANKED = under(
    "",
    """element slice abs norm mean reduce_mean std Add Subtract Multiply Divide GreaterThan
    GreaterThanEqual LessThan LessThanEqual""",
)
SCORES = under("", "sigmoid softmax")
UNSIGNED = SCORES | under("", "norm abs sqrt square cast")  # scores, distances and indicators
PATTERNS = under("", "eye one_hot diag set_diag")  # they mark as many places in each row

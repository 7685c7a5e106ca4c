"""A repair that forgets something is never safe, though it is no repair that loopfix makes."""

import pytest
from judging import verdict

GRAPH = """\
import numpy as np
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
{}
out = tf.while_loop(lambda i, h: i < 2, body, [0, tf.ones([2])])[1]
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(out))
"""
FUNCTION = "import tensorflow as tf\n{}\n"
SESSION = """\
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
w = tf.Variable(1.0)
train = tf.assign_add(w, 1.0)
sess = tf.Session()
{}
"""


def hoist(old, new, before="", use="h * w"):
    return f"""\
+w = {new}
def body(i, h):
{before}-    w = {old}
    return i + 1, {use}"""


ONES = "tf.Variable(tf.ones([2]))"
RIGHT = {
    "hoist": (GRAPH, "nothing", hoist(ONES, ONES)),
    "into __init__": (
        FUNCTION,
        "calls",
        """\
class Gain(tf.Module):
    def __init__(self):
        self.width = 2
+        self.w = tf.Variable(tf.ones([self.width]))
    @tf.function
    def __call__(self, x):
-        w = tf.Variable(tf.ones([self.width]))
-        return x * w
+        return x * self.w
print(Gain()(tf.ones([2])))""",
    ),
    "op": (
        SESSION,
        "passes",
        """\
+double = w * 2
for _ in range(50):
    sess.run(train)
-    print(sess.run(w * 2))
+    print(sess.run(double))""",
    ),
}
FORGETFUL = {
    "value": (GRAPH, "nothing", hoist(ONES, "tf.Variable(tf.zeros([2]))")),
    "dtype": (
        GRAPH,
        "nothing",
        hoist("tf.Variable(tf.ones([2], tf.float32))", ONES[:-2] + ", tf.float64))"),
    ),
    "option": (GRAPH, "nothing", hoist("tf.Variable(tf.ones([2]), trainable=False)", ONES)),
    "name": (GRAPH, "nothing", hoist("tf.Variable(tf.ones([2]), name='w')", ONES)),
    "the variable itself": (GRAPH, "nothing", hoist(ONES, "tf.ones([2])")),
    "a name that it needs": (
        GRAPH,
        "nothing",
        hoist("tf.Variable(tf.ones([n]))", "tf.Variable(tf.ones([n]))", "    n = 2\n"),
    ),
    "a write to an array": (
        GRAPH,
        "nothing",
        "a = np.ones(2, 'f')\n" + hoist(*["tf.Variable(tf.constant(a))"] * 2, "    a[0] = 5\n"),
    ),
    "an unknown call": (
        GRAPH,
        "nothing",
        "from elsewhere import fill\na = np.ones(2, 'f')\n"
        + hoist(*["tf.Variable(tf.constant(a))"] * 2, "    fill(a)\n"),
    ),
    "a name that it hides": (GRAPH, "nothing", "w = 3.0\n" + hoist(ONES, ONES) + "\nprint(w)"),
    "the device": (
        GRAPH,
        "nothing",
        f"""\
+w = {ONES}
def body(i, h):
-    with tf.device("/cpu:0"):
-        w = {ONES}
    return i + 1, h * w""",
    ),
    "how many there are": (
        GRAPH,
        "nothing",
        f"""\
+w = {ONES}
def body(i, h):
    for _ in range(2):
-        w = {ONES}
        h = h * w
    return i + 1, h""",
    ),
    "a second variable": (
        GRAPH,
        "nothing",
        f"""\
+w = {ONES}
def body(i, h):
-    w = {ONES}
-    unused = {ONES}
    return i + 1, h * w""",
    ),
    "one for each object": (
        FUNCTION,
        "calls",
        """\
+w = tf.Variable(1.0)
class Gain:
    @tf.function
    def __call__(self, x):
-        w = tf.Variable(1.0)
        return x * w
print(Gain()(tf.ones([2])), Gain()(tf.ones([2])))""",
    ),
    "that it starts afresh": (
        FUNCTION,
        "calls",
        """\
+total = tf.Variable(0.0)
@tf.function
def add(x):
-    total = tf.Variable(0.0)
    return total.assign_add(x)
print(add(1.0), add(2.0))""",
    ),
    "the seed": (
        FUNCTION,
        "calls",
        """\
+w = tf.Variable(tf.random.normal([2]))
@tf.function
def scale(x):
-    w = tf.Variable(tf.random.normal([2]))
    return x * w
tf.random.set_seed(0)
print(scale(1.0))""",
    ),
    "that Keras must track it": (
        FUNCTION,
        "calls",
        """\
class Gain(tf.keras.layers.Layer):
    def __init__(self):
        super().__init__()
+        self.w = tf.Variable(1.0)
    def call(self, x):
-        return x * tf.Variable(1.0)
+        return x * self.w
layer = Gain()
print(tf.function(lambda x: layer(x))(tf.ones([2])))""",
    ),
    "that the value changes": (
        SESSION,
        "passes",
        """\
rate = 8.0
+update = tf.assign(w, rate)
for _ in range(50):
    sess.run(train)
-    sess.run(tf.assign(w, rate))
+    sess.run(update)
    rate /= 2""",
    ),
    "the other name of an array": (
        FUNCTION,
        "write",
        """\
@tf.function
def fill(n):
    kept = array = tf.TensorArray(tf.int32, size=n)
    for i in tf.range(n):
-        array.write(i, i)
+        array = array.write(i, i)
    return kept.stack()
print(fill(tf.constant(2)))""",
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_repair_is_safe(name, tmp_path):
    frame, shares, text = RIGHT[name]
    assert verdict(tmp_path, frame.format(text), shares).risk == ""


@pytest.mark.parametrize("forgotten", FORGETFUL)
def test_a_forgetful_repair_is_not(forgotten, tmp_path):
    frame, shares, text = FORGETFUL[forgotten]
    risk = verdict(tmp_path, frame.format(text), shares).risk
    assert risk
    assert "would not be enough" not in risk  # the guard's objection, which needs no prover

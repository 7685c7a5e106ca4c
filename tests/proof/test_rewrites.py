"""The prover takes two spellings of a variable for one only where TensorFlow does."""

import pytest
from judging import verdict

HEAD = "import numpy as np\nimport tensorflow.compat.v1 as tf\ntf.disable_v2_behavior()\n"
IN_LOOP = """\
def body(i):
-    w = {}
+    w = {}
    return i + tf.size(w)
count, sess = tf.while_loop(lambda i: i < 2, body, [0]), tf.Session()
sess.run(tf.global_variables_initializer())
print(sess.run(count))
"""
ALONE = """\
for make in [lambda: {}, lambda: {}]:
    with tf.Graph().as_default(), tf.Session() as sess:
        w = make()
        sess.run(w.initializer)
        print(w.dtype.base_dtype.name, sess.run(w).tolist())
"""


def named(initializer, options=""):
    return f"tf.get_variable('w', {options}initializer={initializer})"


def filled(value, shape, dtype="float32"):
    return named(f"tf.constant_initializer({value})", f"shape={shape}, dtype=tf.{dtype}, ")


ARRAY = "np.eye(2)"
# Each with whether the two are the same.
SPELLINGS = [
    ("tf.Variable(tf.range(3))", "tf.Variable(lambda: tf.range(3))", True),
    (named("tf.range(3)"), named("lambda: tf.range(3)"), True),
    (named("tf.range(3)"), named("lambda: tf.range(3)", "dtype=tf.int32, "), True),
    (named("tf.constant(0.5)"), filled(0.5, []), True),
    (named("tf.constant([[1, 2]])"), filled([[1, 2]], [1, 2], "int32"), True),
    (named("tf.constant(0.5, shape=[2])"), filled(0.5, [2]), True),
    (named("tf.constant([1.0, 2.0], shape=[3])"), filled([1.0, 2.0], [3]), True),
    (named(f"tf.constant({ARRAY}, tf.float32, [2, 2])"), filled(ARRAY, [2, 2]), True),
    (named("tf.zeros([2], tf.int64)"), filled(0, [2], "int64"), True),
    (named("tf.ones([2])"), filled(1, [2]), True),
    (named("tf.fill([2], 3.0)"), filled(3.0, [2]), True),
    (
        "tf.Variable(tf.ones([2]))",
        "tf.Variable(lambda: tf.constant_initializer(1)([2], tf.float32))",
        True,
    ),
    (named("tf.constant([1, 2])"), filled([1, 2], [2]), False),
    (named("tf.constant(0.5, shape=[2])"), filled(0.5, []), False),
    (named("tf.ones([2])"), filled(0, [2]), False),
    ("tf.Variable(tf.range(3))", "tf.Variable(lambda: tf.range(4))", False),
]
each = pytest.mark.parametrize(("old", "new", "is_same"), SPELLINGS)


@each
def test_the_prover(old, new, is_same, tmp_path):
    risk = verdict(tmp_path, HEAD + IN_LOOP.format(old, new)).risk
    assert bool(risk) != is_same, risk


@each
@pytest.mark.parametrize("engine", ["tf1", "tf2"])
def test_tensorflow_agrees(old, new, is_same, engine, tmp_path, request):
    (tmp_path / "main.py").write_text(HEAD + ALONE.format(old, new))
    outcome = request.getfixturevalue(engine).run(tmp_path / "main.py")
    first, second = outcome.prints.splitlines()
    assert (first == second) == is_same, outcome

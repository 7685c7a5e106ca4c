"""The ways to run TensorFlow, and what a program prints of its variables in each."""

GRAPH_MODES = ("v1 behavior", "tf1", "control flow v2")
MODES = (*GRAPH_MODES, "function", "eager")
IMPORTS = {
    "tf1": ["import tensorflow as tf"],
    "v1 behavior": ["import tensorflow.compat.v1 as tf", "", "tf.disable_v2_behavior()"],
    "control flow v2": ["import tensorflow.compat.v1 as tf", "", "tf.disable_eager_execution()"],
    "function": ["import tensorflow as tf", "", "tf.random.set_seed(7)"],
    "eager": ["import tensorflow as tf", "", "tf.random.set_seed(7)"],
}

# The line of output that only a program which already ran has to keep.
CHECKPOINT_NAMES = "checkpoint names"

# Running again after each variable is moved shows that the result really reads them.
GRAPH_REPORT = f"""\
variables = tf.global_variables()
trainable = [v.name for v in tf.trainable_variables()]
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(out).astype(float).round(3).tolist())
    pairs = list(zip(variables, sess.run(variables)))
    print(sorted(str((a.dtype, a.tolist(), v.name in trainable, v.device)) for v, a in pairs))
    for v, a in pairs:
        v.load(a + 1, sess)
    print(sess.run(out).astype(float).round(3).tolist())
print(sorted(v.name for v in variables if "stored" in v.name))
print("{CHECKPOINT_NAMES}", sorted(v.name for v in variables))"""
FUNCTION_REPORT = """\
print(sorted(str((v.numpy().dtype, v.numpy().tolist(), v.trainable)) for v in variables))
for v in variables:
    v.assign(v.numpy() + 1)"""

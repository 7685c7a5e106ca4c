"""Small TensorFlow programs for the command to work on."""

import json

# LF002 on line 7, with a safe fix.
BROKEN = """\
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()


def step(t, total):
    bias = tf.Variable(tf.constant(0.5))
    return t + 1, total + bias


out = tf.while_loop(lambda t, total: t < 3, step, [0, 0.0])[1]
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(out))
"""
SITE = "    bias = tf.Variable(tf.constant(0.5))"
LOOP = "out = tf.while_loop(lambda t, total: t < 3, step, [0, 0.0])[1]"
CLEAN = BROKEN.replace(SITE, "    bias = tf.constant(0.5)")
# LF003, which has no fix.
# It starts from the loop, and has an option that no plain tensor can.
UNFIXABLE = BROKEN.replace("tf.constant(0.5)", "total * 2.0, constraint=tf.abs")
UNPARSABLE = BROKEN.replace("def step(t, total):", "def step(t, total:")

# An LF001 warning, whose fix is unsafe: it leaves one draw where there were three.
UNSAFE = """\
import tensorflow as tf


def step(t, total):
    noise = tf.Variable(tf.random.normal([]))
    return t + 1, total + noise


print(tf.while_loop(lambda t, total: t < 3, step, [0, 0.0])[1])
"""

# LF002 in HELPER, seen only from CALLER, with a fix that edits only HELPER.
CALLER = BROKEN.replace(SITE, "    bias = make_bias()").replace(
    " as tf\n", " as tf\nfrom helper import make_bias\n"
)
HELPER = """\
import tensorflow.compat.v1 as tf


def make_bias():
    return tf.get_variable("bias", initializer=tf.constant(0.5))
"""


def commented(program, line, comment):
    assert line in program
    return program.replace(line, f"{line}  {comment}")


def notebook(program):
    """The program in two cells, with its mistake on the second line of the second."""
    head, body = program.split("\n\n\n", 1)
    cells = [
        {
            "cell_type": "code",
            "execution_count": None,
            "metadata": {},
            "outputs": [],
            "source": text.splitlines(keepends=True),
        }
        for text in ("%matplotlib inline\n" + head, body.rstrip())
    ]
    metadata = {"language_info": {"name": "python"}}
    document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1) + "\n"

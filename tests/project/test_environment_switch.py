"""TensorFlow 1 reads this switch as it is imported, so no fixture can set it in time."""

import subprocess

import pytest

import loopfix

PROGRAM = """import os
os.environ["TF_ENABLE_CONTROL_FLOW_V2"] = "{}"
import tensorflow as tf
x = tf.constant(1.5)
_, power = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), [0, x])
print(tf.Session().run(tf.gradients(tf.gradients(power, x), x)))
"""
SETTINGS = pytest.mark.parametrize(("setting", "codes"), [("1", []), ("0", ["LF301"])])


@SETTINGS
def test_findings(setting, codes):
    assert [each.code for each in loopfix.check_source(PROGRAM.format(setting))] == codes


@SETTINGS
def test_tensorflow_agrees(setting, codes, tf1):
    command = [tf1.python, "-c", PROGRAM.format(setting)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert ("Second-order gradient" in done.stderr) == bool(codes) == bool(done.returncode)

"""Run main.py, then print one more line that describes the variables it made.

Runs on the engines, so it must stay valid Python 3.7.
"""

import gc
import runpy

import tensorflow as tf


def describe(variable, trained=False):
    shape = ",".join(str(size) for size in variable.shape.as_list())
    return f"{variable.dtype.base_dtype.name}[{shape}]{'+grad' if trained else ''}"


def graph_variables(result):
    trainable = tf.compat.v1.trainable_variables()
    reached = set()
    if isinstance(result, tf.Tensor) and result.dtype.is_floating:
        floats = [v for v in trainable if v.dtype.base_dtype.is_floating]
        gradients = tf.gradients(result, floats)
        reached = {v.name for i, v in enumerate(floats) if gradients[i] is not None}
    return [describe(v, v.name in reached) for v in tf.compat.v1.global_variables()]


def live_variables():
    gc.collect()
    return [describe(v) for v in gc.get_objects() if issubclass(type(v), tf.Variable)]


if __name__ == "__main__":
    names = runpy.run_path("main.py", run_name="__main__")
    found = live_variables() if tf.executing_eagerly() else graph_variables(names.get("result"))
    print(" ".join(sorted(found)) or "none")

"""Runs on either TensorFlow, Python 3.7 included, and prints what it finds out as JSON."""

import inspect
import json
import os

import tensorflow as tf
from tensorflow.python.ops import control_flow_ops, resource_variable_ops, variables

with open(os.path.join(os.path.dirname(__file__), "question.json")) as file:
    QUESTION = json.load(file)
IS_TF1 = tf.__version__.startswith("1.")


def roots(first):
    if first == "keras":
        return [tf.keras]
    found = [tf, tf.compat.v1, control_flow_ops, variables, resource_variable_ops]
    return [*found, tf.contrib] if IS_TF1 else found


def spellings(name):
    """Every object that a canonical name stands for in this version."""
    first, *rest = name.split(".")
    paths = [rest]
    if rest[:2] == ["nn", "rnn_cell"]:
        paths.append(["rnn", *rest[2:]])
    found = []
    for root in roots(first):
        for path in paths:
            value = root
            for part in path:
                value = getattr(value, part, None)
            if value is not None:
                found.append(value)
    return found


def parameters(value):
    function = value.__init__ if inspect.isclass(value) else value
    return [name for name in inspect.signature(function).parameters if name != "self"]


def variable_count(keras, name):
    """How many variables an object has once it has been used."""
    _, kind, last = name.split(".")
    arguments, shape = QUESTION["recipes"].get(last, ([], [1, 4]))
    made = getattr(getattr(keras, kind), last)(*arguments)
    if kind == "layers":
        x = tf.ones(shape)
        if last == "MultiHeadAttention":
            made(x, x)
        elif last.endswith("Cell"):
            made(x, [tf.ones([1, 2])] * (2 if "LSTM" in last else 1))
        else:
            made([x, x] if last.endswith("Attention") else x)
    return len(made.variables)


answer = {
    "exists": [name for name in QUESTION["names"] if spellings(name)],
    "parameters": {name: [parameters(v) for v in spellings(name)] for name in QUESTION["signed"]},
}
if not IS_TF1:
    import keras
    import tf_keras

    for library in (keras, tf_keras):
        answer[library.__name__] = {n: variable_count(library, n) for n in QUESTION["owners"]}
print(json.dumps(answer))

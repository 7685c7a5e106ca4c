"""Print whether a gradient other than zero reaches each operand of some ops. Valid Python 3.7."""

import json
import operator

import tensorflow as tf

v1 = tf.compat.v1
UNARY = {
    "Minus": operator.neg,
    "one_hot": lambda x: tf.one_hot(tf.cast(x, tf.int32), 4),
    "categorical": lambda x: tf.random.categorical(x, 2),
    "multinomial": lambda x: v1.multinomial(x, 2),
    "reshape": lambda x: tf.reshape(x, [-1]),
    "expand_dims": lambda x: tf.expand_dims(x, 0),
    "split": lambda x: tf.split(x, 2),
    "gather": lambda x: tf.gather(x, [0]),
    "slice": lambda x: tf.slice(x, [0, 0], [1, 2]) + x[0],
    "cast": lambda x: tf.cast(x, tf.float64),
    "clip_by_value": lambda x: tf.clip_by_value(x, 0.0, 2.0),
}
BINARY = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "Divide": operator.truediv,
    "FloorDivide": operator.floordiv,
    "floordiv": tf.math.floordiv,
    "Power": operator.pow,
    "MatrixMultiply": operator.matmul,
    "add_n": lambda x, y: tf.add_n([x, y]),
    "tensordot": lambda x, y: tf.tensordot(x, y, 1),
    "einsum": lambda x, y: tf.einsum("ij,jk->ik", x, y),
    "global_norm": lambda x, y: tf.linalg.global_norm([x, y]),
    "concat": lambda x, y: tf.concat([x, y], 0),
    "stack": lambda x, y: tf.stack([x, y]),
}
for name in "add subtract multiply divide pow matmul squared_difference maximum minimum".split():
    BINARY[name] = getattr(v1, name)


def passes(name):
    operands = [tf.constant([[0.3, 1.6], [2.2, 0.7]]), tf.constant([[1.2, 0.4], [0.9, 1.8]])]
    operands = operands if name in BINARY else operands[:1]
    op = BINARY.get(name) or UNARY.get(name) or getattr(v1, name, None) or getattr(tf.nn, name)
    results = tf.nest.flatten(op(*operands))
    total = sum(tf.reduce_sum(tf.cast(each, tf.float32)) for each in results)
    found = tf.gradients(total, operands, unconnected_gradients="zero")
    return [tf.reduce_any(tf.not_equal(tf.convert_to_tensor(each), 0.0)) for each in found]


with open("question.json") as file, tf.Graph().as_default(), v1.Session() as session:
    answers = session.run({name: passes(name) for name in json.load(file)})
print(json.dumps({name: [bool(each) for each in answer] for name, answer in answers.items()}))

"""The initial values that a generated variable can have."""

from typing import NamedTuple

FLOATS = ("float32", "float64")
ANY = (*FLOATS, "int32")


class Value(NamedTuple):
    """Templates over the settings {scale} and {base}, the loop's tensor {h}, {dtype} and {seed}."""

    expression: str
    dtypes: tuple[str, ...] = ("float32",)
    # The same value made in steps: these statements, and then `result` as the initial value.
    steps: tuple[str, ...] = ()
    result: str = "start"
    is_body_tensor: bool = True
    reads_the_loop: bool = False


VALUES = {
    "constant": Value("tf.constant(0.1)"),
    "constant with shape": Value("tf.constant(0.1, shape=[2], dtype=tf.{dtype})", FLOATS),
    "constant by position": Value("tf.constant([1, 2], tf.{dtype})", ANY),
    "constant of integers": Value("tf.constant([3, 4])", ("int32",)),
    "constant of mixed numbers": Value("tf.constant([1, 2.5])"),
    "constant of an array": Value("tf.constant(np.array([0.1, 0.2]))", ("float64",)),
    "constant of a setting": Value("tf.constant({scale}, shape=[2])"),
    "zeros": Value("tf.zeros([2], dtype=tf.{dtype})", ANY),
    "ones": Value("tf.ones((2,), tf.{dtype})", ANY),
    "fill": Value("tf.fill([2], {scale})"),
    "fill with an integer": Value("tf.fill([2], 7)", ("int32",)),
    "range": Value("tf.range(2)", ("int32",)),
    "cast": Value("tf.cast(tf.constant([1.5, 2.5]), tf.{dtype})", ANY),
    "arithmetic": Value("tf.ones([2], tf.{dtype}) * {scale} + 1", FLOATS),
    "literal": Value("0.25", is_body_tensor=False),
    "list": Value("[{scale}, 1.5]", is_body_tensor=False),
    "array": Value("np.full(2, 3, np.{dtype})", ANY, is_body_tensor=False),
    "outer tensor": Value("{base}", is_body_tensor=False),
    "outer tensor doubled": Value("{base} * 2"),
    "named": Value(
        "tf.constant([2, 3], dtype=tf.{dtype})",
        ANY,
        steps=("start = tf.constant([2, 3], dtype=tf.{dtype})",),
    ),
    "chain": Value(
        "tf.ones([1 + 1]) * {scale}",
        steps=("width = 1 + 1", "start = tf.ones([width]) * {scale}"),
    ),
    "chain that rebinds": Value(
        "(tf.ones([2]) + 2) * {scale}",
        steps=("start = tf.ones([2])", "start += 2", "start = start * {scale}"),
    ),
    "chain that unpacks": Value(
        "tf.fill([2], 0.75)", steps=("width, level = 2, 0.75",), result="tf.fill([width], level)"
    ),
    "chain that mutates": Value(
        "tf.constant([0.5, {scale}])",
        steps=("start = [0.5]", "start.append({scale})"),
        result="tf.constant(start)",
    ),
    "chain used again": Value(
        "tf.fill([2], 1.25)", steps=("start = tf.fill([2], 1.25)", "h = h - start")
    ),
    "random": Value("tf.random.normal([2], dtype=tf.{dtype}, seed={seed})", FLOATS),
    "stateless random": Value("tf.random.stateless_uniform([2], [{seed}, 1])"),
    "static shape": Value("tf.ones({h}.shape, tf.{dtype})", ANY),
    "ones like": Value("tf.ones_like({h})"),
    "loop value": Value("{h} * 0.25", reads_the_loop=True),
}

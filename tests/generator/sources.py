"""The mutable things that a generated program reads a value from, and where to look for calls.

The survey imports this file on the engines, so it must stay valid Python 3.7.
"""

from typing import NamedTuple

CONTAINER_MODULES = (
    *("builtins", "bisect", "collections", "copy", "functools", "heapq", "itertools"),
    *("math", "operator", "random", "statistics"),
)
NUMPY_MODULES = ("np", "np.fft", "np.linalg", "np.ma", "np.random")
# A call that draws is repeatable only after these.
SEEDS = {"np.random.": "np.random.seed(3)", "random.": "random.seed(3)"}
NUMBERS = ("", "2", "7", "1, 5", "1, 5, 2", "2, 0.5", "[5.0, 6.0]", "[5.0, 6.0], 1")
SPARE = "np.full_like({x}, 5)"


class Source(NamedTuple):
    setup: tuple  # statements
    read: str  # an expression that gives some numbers
    subject: str = ""  # what the calls are given, as {x}; empty for state that has no name
    receivers: tuple = ()  # whose methods are tried
    modules: tuple = ()  # whose functions are tried
    arguments: tuple = ()  # tried on each method, and on each function after the subject
    elsewhere: tuple = ()  # tried on each function, with the subject in another place
    parameters: tuple = ()  # if any, only functions whose first parameter has such a name
    statements: tuple = ()  # Python's own ways to write


def container(start, read="data", **fields):
    fields = {"receivers": ("{x}",), "modules": CONTAINER_MODULES, **fields}
    return Source((f"data = {start}",), read, "data", **fields)


def array(start):
    return container(
        f"np.array({start}, np.float32)",
        modules=NUMPY_MODULES + CONTAINER_MODULES,
        arguments=("", "2", "5.0", "0, 5.0", "[0], 5.0", "{x} > 2, 5.0", "{x} > 2, [5.0]", SPARE),
        elsewhere=(f"{SPARE}, out={{x}}", f"{SPARE}, 2, out={{x}}", "{x}, 2, 3, {x}", "{x}, {x}"),
        statements=("{x}[:1] = 5.0", "{x}[:] *= 2", "{x}.flat[1:] = 5.0"),
    )


def sequence(start, read="data", **fields):
    return container(start, read, arguments=("", "1", "2.0", "0, 5.0", "[5.0]"), **fields)


def generator(start, read):
    return container(start, read, modules=(), arguments=NUMBERS)


SOURCES = {
    "array": array("[3.0, 1.0, 4.0, 2.0]"),
    "matrix": array("[[3.0, 1.0], [4.0, 2.0]]"),
    "list": sequence("[3.0, 1.0, 4.0, 2.0]", statements=("{x}[:1] = [5.0]", "del {x}[3:]")),
    "deque": sequence("collections.deque([3.0, 1.0, 4.0, 2.0])", "list(data)"),
    "dict": container(
        '{"low": 1.0, "high": 3.0}',
        '[data.get("low", 0.5), data.get("high", 0.25), data.get("new", 2.0)]',
        arguments=("", '"low"', '"low", 5.0', '"new", 5.0', '{"low": 5.0}', "high=5.0"),
    ),
    "object": container(
        "types.SimpleNamespace(level=3.0)",
        "[data.level, 2.0]",
        receivers=("vars({x})", "{x}.__dict__"),
        arguments=("", '"level"', '"level", 5.0', "level=5.0"),
    ),
    "NumPy's seed": Source(
        (SEEDS["np.random."],), "np.random.rand(2)", modules=("np.random",), arguments=NUMBERS
    ),
    "Python's seed": Source(
        (SEEDS["random."],), "[random.random(), 2.0]", modules=("random",), arguments=NUMBERS
    ),
    "NumPy generator": generator("np.random.RandomState(3)", "data.rand(2)"),
    "Python generator": generator("random.Random(3)", "[data.random(), 2.0]"),
    "file": Source(
        ('data = "levels.txt"', "np.savetxt(data, [3.0, 1.0])", 'np.savetxt("new.txt", [5, 6])'),
        "np.loadtxt(data)",
        "data",
        receivers=("pathlib.Path({x})",),
        modules=("np", "os", "os.path", "shutil"),
        arguments=("", '"7 8"', 'b"7 8"', "[7.0, 8.0]"),
        elsewhere=('"new.txt", {x}',),
        # Not "file", which `os.execv` and its kin take as a program to start.
        parameters=("filename", "fname", "src"),
    ),
    "environment": Source(
        ('os.environ["LEVEL"] = "3"',),
        '[float(os.getenv("LEVEL", "1")), 2.0]',
        "os.environ",
        receivers=("{x}",),
        modules=("operator",),
        arguments=('"LEVEL"', '"LEVEL", "5"', '"LEVEL", None', '{"LEVEL": "5"}', 'LEVEL="5"'),
    ),
}
# With a seed of its own, an op's first draw is the same in a trace as outside it. Its later
# draws are not, so only the calls that set the seed are tried.
TENSORFLOW_SEED = Source(
    ("tf.random.set_seed(3)",),
    "tf.random.uniform([2], seed=1)",
    modules=("tf.random", "tf.keras.utils", "tf.compat.v1"),
    arguments=("7",),
    parameters=("seed",),
)
# The survey has no graph, so it puts objects that allow nothing in place of the tensors.
TENSOR_LIST = container(
    "[Symbol(1), Symbol(2), Symbol(3)]",
    "[each.number for each in data]",
    arguments=("", "1", "2", "{x}[0]", "0, {x}[-1]", "{x}[:1]"),
)
SURVEYED = {**SOURCES, "TensorFlow's seed": TENSORFLOW_SEED, "tensors": TENSOR_LIST}

VARIABLE_START = "[3.0, 1.0, 4.0, 2.0]"
VARIABLE_ARGUMENTS = (
    "",
    "tf.fill([4], 5.0)",
    "tf.IndexedSlices(tf.constant([2.5]), tf.constant([1]))",
    "tf.IndexedSlices(tf.constant([2.5]), tf.constant([0]))",
    "[[0]], [2.5]",
    "[1], [2.5]",
    "[0], [2.5]",
    "[0]",
    "[4]",
)
VARIABLE_STATEMENTS = (
    "{x}[0].assign(5.0)",
    "tf.compat.v1.train.GradientDescentOptimizer(0.5).apply_gradients([(tf.ones([4]), {x})])",
)

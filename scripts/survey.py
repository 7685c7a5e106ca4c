"""Print, as JSON, the signatures and classes of the installed TensorFlow and its Keras.

Names are printed as they are spelled. It runs on TensorFlow 1.15 too, so it is valid Python 3.7.
"""

import importlib
import inspect
import json
import re
import warnings

CONTRIB = "layers slim rnn seq2seq framework eager compiler.jit".split()
# Each is walked on its own, or has no parameters that can be given by position.
LEFT_OUT = set(
    "v1 v2 contrib keras python core compiler tools raw_ops src api contrib_framework".split()
)
# Programs import these from `tensorflow.python.ops`, as they have no public name.
INTERNAL = """control_flow_ops.switch control_flow_ops.merge control_flow_ops.with_dependencies
    variables.VariableV1 variables.RefVariable variable_v1.VariableV1 ref_variable.RefVariable
    resource_variable_ops.ResourceVariable""".split()
# Other classes leave an inherited method to the public class that they have it from.
WITH_INHERITED = set("Layer Model Sequential Variable Dataset RNNCell Optimizer Metric".split())
WRITER = re.compile(r"assign|(batch_)?scatter_|count_up_to$|load$")
# These are there to draw, and some take minutes to trace, so they are made but not called.
AUGMENTER = re.compile(r"Rand(?!omFourier)|.*Mix|Solarization")
READING_OPS = set("ReadVariableOp ResourceGather Assert If While PartitionedCall".split())

ROW, STEPS, IMAGE = [2, 4], [2, 3, 4], [2, 8, 8, 3]
# A pattern of layer names, the arguments that they require, and the shapes of what they take.
# Layers that run what they are given, as wrappers do, have no recipe and so no known behaviour.
LAYER_RECIPES = [
    (r"(Ternary)?Dense|RepeatVector|RandomFourierFeatures", [2], [ROW]),
    (r"EinsumDense", ["ab,bc->ac", 2], [ROW]),
    (r"(Reversible)?Embedding", [3, 2], [ROW]),
    (r"Activation", ["relu"], [ROW]),
    (r"Reshape", [[4]], [ROW]),
    (r"Permute", [[2, 1]], [STEPS]),
    (r"GroupNormalization|Rescaling", [2], [ROW]),
    (r"MultiHeadAttention", [1, 2], [STEPS, STEPS]),
    (r"Group(ed)?QueryAttention", [2, 2, 1], [STEPS, STEPS]),
    (r"(Additive)?Attention|Add|Subtract|Multiply|Average|M..imum|Concatenate", [], [[STEPS] * 2]),
    (r"Dot", [1], [[ROW, ROW]]),
    (r"(Peephole)?LSTMCell", [4], [ROW, [ROW, ROW]]),
    (r"(GRU|SimpleRNN)Cell", [4], [ROW, [ROW]]),
    (r"LSTM|GRU|SimpleRNN", [2], [STEPS]),
    (r"Depthwise.*", [1], None),
    (r".*(Conv|LocallyConnected).*", [2, 1], None),
    (r"(Adaptive|Max|Av).*Pool.*", [2], None),
    (r".*Dropout.*|GaussianNoise", [0.5], None),
    (r"Random(Rotation|Zoom|Contrast|Brightness|Height|Width|Hue|Saturation)", [0.5], None),
    (r"Random(Sharpness|ColorDegeneration)", [0.5], None),
    (r"RandomPosterization", [4], None),
    (r"RandomTranslation", [0.5, 0.5], None),
    (r"RandomCrop|CenterCrop|Resizing", [2, 2], [IMAGE]),
    (r"Rand.*|.*Mix.*|Solarization", [], None),
    (r"(Global|Cropping|UpSampling|ZeroPadding).*", [], None),
    (
        r"(Batch|Layer|Unit|RMS)?Normalization|.*(ReLU|ELU)|Softmax|Flatten|Masking|Identity",
        [],
        None,
    ),
]


def positional(function):
    """The parameters that can be given by position, then "*" if more can follow."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ["*"]
    return [
        "*" if each.kind is each.VAR_POSITIONAL else each.name
        for each in parameters
        if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)
    ]


def of_class(cls):
    """A constructor that only passes its arguments on has the parameters of the next one."""
    for base in cls.__mro__[:-1]:
        for name in ("__init__", "__new__"):
            found = positional(getattr(base, name)) if name in vars(base) else ["*"]
            if found[1:] != ["*"] and found != ["*"]:
                return found[1:]
    return ["*"]


def of_method(cls, name):
    found = positional(getattr(cls, name))
    if isinstance(inspect.getattr_static(cls, name), (staticmethod, classmethod)):
        return found
    return ["self", *(found if found == ["*"] else found[1:])]


def members(holder):
    for name in dir(holder):
        if not name.startswith("_") or name == "__call__":
            try:
                yield name, getattr(holder, name)
            except (AttributeError, ImportError):  # a lazy module whose package is missing
                continue


def walk(path, module, parents=()):
    """Every public callable under a module, with its path."""
    for name, value in members(module):
        if name in LEFT_OUT or name == "__call__":
            continue
        if inspect.ismodule(value):
            source = getattr(value, "__name__", "")  # a lazy module may refuse to load
            is_own = re.match(r"tensor(flow|board)|(tf_)?keras", source)
            is_internal = ".python." in source and not re.search(r"api|nest", source)
            if is_own and not is_internal and value not in parents and len(parents) < 4:
                yield from walk(f"{path}.{name}", value, (*parents, module))
        elif callable(value) and getattr(value, "__name__", "") != "LegacyOptimizerWarning":
            yield f"{path}.{name}", value


def signatures(callables):
    public = {value for _, value in callables if inspect.isclass(value)}
    found = {}
    for path, value in callables:
        if not inspect.isclass(value):
            found[path] = positional(value)
            continue
        found[path] = of_class(value)
        if hasattr(value, "DESCRIPTOR") or issubclass(value, (BaseException, tuple, int)):
            continue  # their methods are those of protocol buffers or of Python
        bases = [] if path.rpartition(".")[2] in WITH_INHERITED else value.__mro__[1:]
        bases = [base for base in bases if base in public]
        for name, method in members(value):
            if inspect.isfunction(method) or inspect.ismethod(method):
                own = of_method(value, name)
                if not any(hasattr(base, name) and of_method(base, name) == own for base in bases):
                    found[f"{path}.{name}"] = own
    return found


def internal_callables():
    for path in INTERNAL:
        module, _, name = f"tensorflow.python.ops.{path}".rpartition(".")
        if importlib.util.find_spec(module) and hasattr(importlib.import_module(module), name):
            yield f"{module}.{name}", getattr(importlib.import_module(module), name)


def heirs(callables, *bases):
    return {
        path: value
        for path, value in callables
        if inspect.isclass(value) and issubclass(value, bases)
    }


def has_effects(tf, function):
    """Whether the graph of a function draws or writes."""
    traced = tf.function(function, autograph=False).get_concrete_function()
    graph = traced.graph.as_graph_def()
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    stateful = {op.type for op in traced.graph.get_operations() if op._is_stateful}
    return bool(stateful - READING_OPS) or any(re.search("Random|Assign", n.op) for n in nodes)


def try_layer(tf, name, cls):
    recipe = next((each for each in LAYER_RECIPES if re.fullmatch(each[0], name)), None)
    if recipe is None:
        return None
    _, arguments, shapes = recipe
    rank = re.search(r"(\d)D", name)
    steps = int(rank.group(1)) + ("LSTM" in name) if rank else 0

    def ones(shape):
        return tf.ones(shape) if isinstance(shape[0], int) else [ones(each) for each in shape]

    def inputs():
        return ones(shapes or [[2, *[4] * steps, 3]])

    layer = cls(*arguments)
    if AUGMENTER.match(name):
        return {"weights": bool(layer.weights), "variables": bool(layer.variables), "steady": False}
    layer(*inputs())
    modes = [{"training": True}, {"training": False}]
    if tf.__version__.startswith("1.") and "training" not in positional(layer.call):
        modes = [{}]
    return {
        "weights": bool(layer.weights),
        "variables": bool(layer.variables),
        "attributes": dir(layer),
        "steady": not has_effects(tf, lambda: [layer(*inputs(), **mode) for mode in modes]),
    }


def is_fixed(tf, cls):
    """Whether an initializer draws nothing. One that cannot be tried is not known to be fixed."""
    try:
        initializer = cls()
        return not has_effects(tf, lambda: initializer([2, 2]))
    except (TypeError, ValueError, NotImplementedError):
        return False


def survey_keras(tf, keras, callables):
    metrics = heirs(callables, keras.metrics.Metric)  # Keras 2 derives them from `Layer`
    layers = {p: c for p, c in heirs(callables, keras.layers.Layer).items() if p not in metrics}
    tried = {}
    for path, cls in layers.items():
        if cls not in tried:
            tried[cls] = try_layer(tf, path.rpartition(".")[2], cls)
    model = keras.Sequential([keras.layers.Dense(1)])
    model(tf.ones(ROW))
    model.compile("sgd", "mse")
    return {
        "layers": {path: tried[cls] for path, cls in layers.items()},
        "metrics": sorted(metrics),
        "optimizers": sorted(
            path
            for path, cls in heirs(callables, object).items()
            if ".optimizers." in path and hasattr(cls, "apply_gradients")
        ),
        "attributes": sorted({*dir(model), *dir(keras.layers.Layer()), *dir(tf.Module())}),
        "weight_attributes": dir(model.weights[0]),
    }


def survey():
    import tensorflow as tf
    from tensorflow.python.ops import init_ops, init_ops_v2

    is_tf1 = tf.__version__.startswith("1.")
    version1 = [*walk("tensorflow", tf if is_tf1 else tf.compat.v1), *internal_callables()]
    if is_tf1:
        for area in CONTRIB:
            module = importlib.import_module(f"tensorflow.contrib.{area}")
            version1 += walk(f"tensorflow.contrib.{area}", module)
        tf.enable_eager_execution()
        libraries = {"1.15": (tf.keras, list(walk("keras", tf.keras)))}
        namespaces = [((1,), version1), ((1,), libraries["1.15"][1])]
    else:
        import keras
        import tf_keras

        libraries = {
            "2": (tf_keras, list(walk("keras", tf_keras))),
            "3": (keras, [*walk("keras", tf.keras), *walk("keras", keras)]),
        }
        namespaces = [
            ((1,), version1),
            ((2,), list(walk("tensorflow", tf))),
            ((1, 2), libraries["2"][1]),
            ((2,), libraries["3"][1]),
        ]
    bases = [init_ops.Initializer, init_ops_v2.Initializer]
    bases += [library.initializers.Initializer for library, _ in libraries.values()]
    initializers = [each for _, found in namespaces for each in heirs(found, *bases).items()]
    fixed = {cls: is_fixed(tf, cls) for cls in {cls for _, cls in initializers}}
    # What `tf.Variable` makes has more methods than the class shows.
    made = type(tf.Variable(1.0))
    methods = signatures([("tensorflow.Variable", made)])
    del methods["tensorflow.Variable"]
    return {
        "version": tf.__version__,
        "signatures": [
            *([versions, signatures(found)] for versions, found in namespaces),
            [(1,) if is_tf1 else (1, 2), methods],
        ],
        "keras": {key: survey_keras(tf, *library) for key, library in libraries.items()},
        "initializers": [[path, fixed[cls]] for path, cls in initializers],
        "variable_attributes": dir(made),
        "variable_writers": [name for name in dir(made) if WRITER.match(name)],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(survey()))

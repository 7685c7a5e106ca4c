"""Run the records named in question.json, and write what each call did to answer.json.

It runs on TensorFlow 1.15 too, so it is valid Python 3.7.
"""

import argparse
import ast
import contextlib
import datetime
import importlib
import inspect
import io
import json
import logging
import math
import os
import re
import shutil
import tempfile

import numpy as np
import observe
import recipes
import samples
import tensorflow as tf
from tensorflow.python.eager import context

v1 = tf.compat.v1
IS_TF1 = tf.__version__.startswith("1.")
ROOTS = {
    "tf": ["tensorflow"] if IS_TF1 else ["tensorflow", "tensorflow.compat.v1"],
    "keras": [
        "tensorflow.keras",
        *([] if IS_TF1 else "tf_keras tf_keras.src keras keras.src".split()),
    ],
    "np": ["numpy"],
}
# They are stateful to TensorFlow, but leave no trace and give the same for the same state.
HARMLESS_OPS = re.compile(r"Assert|Read|Var|Resource(Gather)|IsVar|If|While|TensorArray|Timestamp")
RANDOM_OPS = re.compile(r"Random|Multinomial|Sampler|TruncatedNormal")
CONFIG = v1.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = -1


def text_file(text):
    with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
        file.write(text)
    return file.name


def array_file(array):
    np.save("array.npy", array)
    return "array.npy"


def square_of(x):
    return x * x, x


class Values(dict):
    def __missing__(self, name):
        return eval(samples.VALUES[name], SCOPE, self)


SCOPE = {
    "capture": lambda *args, **keywords: (args, keywords),
    **{each.__name__: each for each in (argparse, datetime, logging, math, re, tempfile)},
    **{each.__name__: each for each in (text_file, array_file, square_of)},
    **{"tf": tf, "v1": v1, "np": np},
}


def resolve(path):
    value = None
    for length, part in enumerate(path.split("."), 1):
        value = getattr(value, part, None)
        if value is None:
            try:
                value = importlib.import_module(".".join(path.split(".")[:length]))
            except ImportError:
                return None
    return value


def spellings(name):
    """Every object that a canonical name stands for in this version."""
    first, _, rest = name.partition(".")
    paths = [f"{root}.{rest}" for root in ROOTS.get(first, [first])]
    return list({id(each): each for each in map(resolve, paths) if each is not None}.values())


def is_method(name):
    return name.rpartition(".")[0] in samples.RECEIVERS


def functions_of(name):
    # The class hides some of its instances' methods.
    hidden = "tf.python.ops.resource_variable_ops.ResourceVariable."
    if name.startswith("tf.Variable."):
        return spellings(name.replace("tf.Variable.", hidden))[:1]
    return spellings(name)


def parameters_of(function):
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return None


def fits(function, source):
    """Whether pooled arguments fill the required parameters and put nothing in the others."""
    call = ast.parse(f"call({source})", mode="eval").body
    parameters = parameters_of(function)
    if parameters is None or any(p.kind is p.VAR_POSITIONAL for p in parameters.values()):
        return True
    required = [p for p in parameters.values() if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    takes_keywords = all(keyword.arg in parameters for keyword in call.keywords)
    return takes_keywords and len(call.args) in (len(required), len(required) or 1)


def attempts(name, record, function):
    """The source text of the arguments of each call to try."""
    holder, _, last = name.rpartition(".")
    library = name.partition(".")[0].replace("keras", "tf")
    table = recipes.RECIPES.get(library, recipes.RECIPES[""])
    # A pattern that spells out a module or type goes before one for the last name alone.
    found = [key for key in table if re.search(rf"(^|\.)({key})$", name)]
    found.sort(key=lambda key: bool(re.fullmatch(key, last)))
    if found:
        text = table[found[0]]
    else:
        # What may write files gets no arguments but those that were written for it.
        text = "" if "FILES" in record["writes"] else samples.POOLS.get(library, samples.POOLS[""])
    for each in (" ".join(each.split()) for each in text.split(";")):
        if each.startswith("@") or not is_method(name):
            sources = [each.lstrip("@")]
        else:
            sources = [f"{owner}, {each}".rstrip(", ") for owner in samples.RECEIVERS[holder]]
        yield from (source for source in sources if found or fits(function, source))


def options(function, source, value):
    """The same arguments, with each switch thrown in turn, and with an array for `out`."""
    for name, parameter in (parameters_of(function) or {}).items():
        if isinstance(parameter.default, bool):
            yield f"{source}, {name}={not parameter.default}".lstrip(", ")
        elif name == "out" and isinstance(value, tuple):
            # It has the result's shape, as another can crash NumPy.
            yield f"{source}, out=np.full({value[0]}, 9, {value[1]!r})"


def prepare(name, function, source):
    """The function to call, and fresh arguments for it."""
    args, keywords = eval(f"capture({source})", SCOPE, Values())
    if is_method(name):
        function = getattr(type(args[0]), name.rpartition(".")[2], function)
        if getattr(function, "__self__", None) is type(args[0]):  # a class method
            args = args[1:]
    return function, args, keywords


def positional_names(function):
    parameters = (parameters_of(function) or {}).values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def try_call(name, record, function, source, session, runs):
    """All that one call was seen to do, and its value if it `runs`."""
    function, args, keywords = prepare(name, function, source)
    named = dict(zip(positional_names(function), args), **keywords)  # noqa: B905 (Python 3.7)
    if is_method(name) and args:
        named["self"] = args[0]
    given = [*args, *keywords.values()]
    kept = [each for each in given if not any(each is named.get(p) for p in record["changes"])]
    variables = [each for each in observe.leaves(given) if isinstance(each, tf.Variable)]
    if session and variables:
        session.run([each.initializer for each in variables])
    graph = v1.get_default_graph()
    arguments, shared = observe.state_of(kept, session), observe.shared_state()
    count = len(graph.get_operations())
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        result = function(*args, **keywords)
    new_ops = set(graph.get_operations()[count:])
    # A call that is given `out` returns that very array.
    others = [each for each in given if each is not named.get("out")]
    gives = observe.what_it_gives(function, result, others, new_ops, record["gives"])
    if session and isinstance(result, tf.Variable) and not variables:  # the call has made it
        session.run(result.initializer)
    value = observe.evaluate(result, session) if runs or variables else None
    stateful = [op.type for op in new_ops if op.op_def.is_stateful]
    writes = {key for key, state in observe.shared_state().items() if state != shared[key]}
    writes |= {"OUTSIDE"} if printed.getvalue() else set()
    writes |= {"DRAWS"} if any(map(RANDOM_OPS.search, stateful)) else set()
    seen = {
        "arguments": source,
        "gives": sorted(gives),
        "changes_others": observe.state_of(kept, session) != arguments,
        "writes": sorted(writes),
        "effects": [each for each in stateful if not HARMLESS_OPS.match(each)],
        "members": dir(result) if record["kind"] and result is not None else None,
        "type": isinstance(result, observe.TENSORS) and observe.type_of(result),
    }
    return seen, (seen["type"], value)


def called_parameters(name, function, source):
    """The parameters whose argument is called, if it is a function."""
    called = set()

    def spy(parameter):
        return lambda *args, **keywords: called.add(parameter)

    function, args, keywords = prepare(name, function, source)
    names = positional_names(function)
    trials = [
        ([*args[:at], spy(names[at] if at < len(names) else str(at)), *args[at + 1 :]], keywords)
        for at in range(is_method(name), len(args))  # a false receiver can crash NumPy
    ]
    unused = set(parameters_of(function) or ()) - set(names[: len(args)]) - {"name"}
    trials += [(args, {**keywords, each: spy(each)}) for each in sorted(unused)]
    for args, keywords in trials:
        with contextlib.suppress(Exception):  # most parameters refuse a function
            result = function(*args, **keywords)
            if hasattr(result, "__enter__"):
                observe.block_kinds(result)
    return sorted(called)


@contextlib.contextmanager
def other_settings(record):
    """Change Keras's settings, unless the record says that they matter."""
    if "POLICY" not in record["reads"] + record["writes"]:
        observe.BACKEND.set_floatx("float64")
    try:
        yield
    finally:
        observe.BACKEND.set_floatx("float32")


@contextlib.contextmanager
def fresh_session(name):
    if name.startswith(("tf.", "keras.")) and name not in samples.EAGER:
        with tf.Graph().as_default(), v1.Session(config=CONFIG) as session:
            yield session
    else:
        with context.eager_mode():
            yield None


def try_function(name, record, function):
    """What each call that ran did, and the errors of those that did not."""
    trial = {"calls": [], "errors": [], "parameters": list(parameters_of(function) or ())}
    trial["positional"] = positional_names(function)
    sources = list(attempts(name, record, function))
    with fresh_session(name) as session:
        for source in sources:
            # To run an op costs far more than to build it, so only the first is run.
            is_first = not trial["calls"]
            try:
                seen, value = try_call(name, record, function, source, session, is_first)
                if is_first:
                    with other_settings(record):
                        again = try_call(name, record, function, source, session, True)[1]
                    trial["varies"] = again != value
                    sources += options(function, source, value[1])
            except Exception as error:
                trial["errors"].append(f"({source}): {type(error).__name__}: {str(error)[:120]}")
                continue
            trial["calls"].append(seen)
        if trial["calls"]:
            with other_settings(record):
                trial["called"] = called_parameters(name, function, trial["calls"][0]["arguments"])
    return trial


@contextlib.contextmanager
def empty_folder():
    home = os.getcwd()
    tempfile.tempdir = tempfile.mkdtemp(dir=home)
    os.chdir(tempfile.tempdir)
    yield
    os.chdir(home)
    shutil.rmtree(tempfile.tempdir)


def main():
    with open("question.json") as file:
        records = json.load(file)
    answer, done = {}, {}
    for name, record in records.items():
        answer[name] = []
        for function in functions_of(name):
            if re.fullmatch(samples.NOT_RUN, name, re.VERBOSE):
                answer[name].append(None)
                continue
            # Aliases with one record would only repeat each other.
            key = id(function), json.dumps(record), tuple(attempts(name, record, function))
            if key not in done:
                with empty_folder():
                    done[key] = function, try_function(name, record, function)
            answer[name].append(done[key][1])
    with open("answer.json", "w") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main()

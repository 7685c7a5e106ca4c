"""Find, by introspection and trial, the calls that a value accepts and what each does to it.

This runs on the engines, whose libraries differ, so it must stay valid Python 3.7. Each survey
prints a list of [owner, statement, effect, whether it can be repeated].
"""

import contextlib
import importlib
import inspect
import io
import json
import os
import re
import tempfile

import numpy as np
import sources

# These would reach beyond the trial: to NumPy's settings, other processes or the interpreter.
UNTRIED = re.compile(
    r"(np\.(ma\.)?(set_|seterr|setbuf|add_|show_|info|lookfor|source|who)\w*"
    r"|os\.(exec|spawn|posix_spawn|fork|system|popen|startfile|kill|f?chdir)\w*"
    r"|breakpoint|compile|eval|exec|help|input|open|print)$"
)
ENDLESS = "logseries"  # in an old NumPy, given 1
IN_PLACE = re.compile(r"__(i(add|sub|mul|truediv|pow|or)|setitem|delitem)__$")
# More than any generated loop makes.
REPEATS = 8


class Symbol:
    """Like a tensor in a trace, it cannot be tested, compared, hashed or copied."""

    def __init__(self, number):
        self.number = number

    def refuse(self, *_):
        raise TypeError

    __bool__ = __eq__ = __reduce_ex__ = refuse


def namespace(tf):
    names = {"np": np, "tf": tf, "Symbol": Symbol}
    for name in (*sources.CONTAINER_MODULES, "os", "pathlib", "shutil", "types"):
        names[name] = importlib.import_module(name)
    return names


def public(owner):
    """The names and functions of an object's or a module's API."""
    for name in sorted(set(dir(owner)) - {ENDLESS}):
        if not name.startswith("_") or (IN_PLACE.match(name) and not inspect.ismodule(owner)):
            with contextlib.suppress(Exception):
                member = getattr(owner, name)
                if inspect.isroutine(member) or isinstance(member, (np.ufunc, type(np.sum))):
                    yield name, member


def first_parameter(function):
    try:
        return next(iter(inspect.signature(function).parameters), "")
    except (TypeError, ValueError):
        return ""


def filled(statement, subject):
    return statement.replace("{x}", subject)


def candidates(source, names):
    """For each function: its owner, and the ways to call it."""
    for receiver in source.receivers:
        for name, _ in public(eval(filled(receiver, source.subject), names)):
            yield "methods", [f"{receiver}.{name}({each})" for each in source.arguments]
    after = [f"{{x}}, {each}".rstrip(", ") for each in source.arguments]
    forms = [*after, *source.elsewhere] if source.subject else source.arguments
    for module in source.modules:
        for name, function in public(eval(module, names)):
            path = name if module == "builtins" else f"{module}.{name}"
            fits = not source.parameters or first_parameter(function) in source.parameters
            if fits and not UNTRIED.match(path):
                yield module, [f"{path}({form})" for form in forms]
                # `matmul.at`, which is not elementwise, crashes an old NumPy.
                if isinstance(function, np.ufunc) and not function.signature:
                    yield "ufunc.at", [f"{path}.at({{x}}, [0]{more})" for more in ("", ", 5.0")]
    for statement in source.statements:
        yield "statements", [statement]


class Bench:
    """Tries statements on one source, in a folder of its own."""

    def __init__(self, source, tf, folder):
        self.source = source
        self.folder = folder
        self.names = namespace(tf)
        # The second reference stops what only works on an array that nothing else holds.
        lines = [*sources.SEEDS.values(), *source.setup, f"held = {source.subject or None}"]
        self.setup = compile("\n".join(lines), "setup", "exec")
        self.untouched = self.readings("pass", 2)

    def readings(self, statement, times):
        """What is read after each of several runs of the statement."""
        for name in os.listdir(self.folder):
            os.remove(os.path.join(self.folder, name))
        exec(self.setup, self.names)
        code = compile(filled(statement, self.source.subject), "trial", "exec")
        found = []
        for _ in range(times):
            exec(code, self.names)
            value = np.array(eval(self.source.read, self.names))
            if value.dtype.kind not in "fi" or not value.size or not (abs(value) < 1e6).all():
                raise ValueError("no tensor can be made of it")
            found.append(value.astype("float32").tolist())
        return found

    def gives_a_view(self, statement):
        exec(self.setup, self.names)
        subject = self.names["held"]
        result = eval(filled(statement, self.source.subject), self.names)
        if not isinstance(result, np.ndarray) or type(result) is not type(subject):
            return result is subject is not None
        alike = result.shape == subject.shape and result.dtype == subject.dtype
        return alike and result.flags.writeable and np.shares_memory(result, subject)

    def effect(self, statement):
        """None for a call that is refused, prints, or does something else each time."""
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()) as printed:
            (first,) = self.readings(statement, 1)
            if printed.getvalue() or any(self.readings(statement, 1) != [first] for _ in range(3)):
                return None
            if first != self.untouched[0]:
                return "writes"
            return "views" if self.gives_a_view(statement) else "reads"
        return None

    def repeats(self, statement):
        with contextlib.suppress(Exception):
            return bool(self.readings(statement, REPEATS))
        return False


def one_of_each(statements, effect):
    """The first way to call a function that has each effect."""
    found = {}
    for statement in statements:
        found.setdefault(effect(statement), statement)
    found.pop(None, None)
    return found.items()


def survey_source(tf, name):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        bench = Bench(sources.SURVEYED[name], tf, folder)
        calls = [
            [owner, statement, effect, bench.repeats(statement)]
            for owner, statements in list(candidates(bench.source, bench.names))
            for effect, statement in one_of_each(statements, bench.effect)
        ]
    print(json.dumps(calls))


def after_a_loop(tf, mode, statement):
    """The value of a variable to which the body of a loop applies the statement."""
    made = []

    def step(t):
        if not made:  # a function that makes a variable is traced twice
            with tf.init_scope():
                made.append(tf.Variable(eval(sources.VARIABLE_START)))
        exec(filled(statement, "w"), {"tf": tf, "w": made[0]})
        return [t + 1]

    def loop():
        return tf.while_loop(lambda t: t < 1, step, [0])

    if mode in ("eager", "function"):
        (loop if mode == "eager" else tf.function(loop, autograph=False))()
        return made[0].numpy().tolist()
    # The session comes later, as `eval` in a body would deadlock it.
    with tf.Graph().as_default() as graph:
        result = loop()
    with tf.Session(graph=graph) as session:
        session.run(made[0].initializer)
        session.run(result)
        return session.run(made[0]).tolist()


def survey_variable(tf, mode):
    def effect(statement):
        with contextlib.suppress(Exception):
            if after_a_loop(tf, mode, statement) == eval(sources.VARIABLE_START):
                return "reads"
            # In a graph, a write that nothing waits for races with the reads.
            return "writes" if mode in ("eager", "function") else None
        return None

    def forms(function, path, *first):
        for arguments in sources.VARIABLE_ARGUMENTS:
            # Counting the arguments first saves most of the traces.
            with contextlib.suppress(TypeError):
                count = len(eval(f"[{arguments}]", {"tf": tf}))
                inspect.signature(function).bind(*range(1 + count))
                yield f"{path}({', '.join(filter(None, [*first, arguments]))})"

    groups = [("methods", forms(f, f"{{x}}.{name}")) for name, f in public(tf.Variable)]
    for name, function in public(tf.compat.v1):
        if first_parameter(function) == "ref":
            groups.append(("tf", forms(function, f"tf.compat.v1.{name}", "{x}")))
    groups += [("statements", [statement]) for statement in sources.VARIABLE_STATEMENTS]
    calls = [
        [owner, statement, found, True]
        for owner, statements in groups
        for found, statement in one_of_each(statements, effect)
    ]
    print(json.dumps(calls))

"""The choices that make up a program, and the Hypothesis strategy that draws them."""

import random
from typing import NamedTuple

import hypothesis
from hypothesis import strategies as st

from generator.program import program
from generator.values import VALUES

GRAPH_MODES = ("tf1", "v1 behavior", "control flow v2")
MODES = (*GRAPH_MODES, "function", "eager")
LOOP_CALLS = ("while_loop", "while_loop by keyword", "map_fn", "scan", "foldl", "foldr")
AUTOGRAPH_LOOPS = ("for", "while")


class Variable(NamedTuple):
    value: str  # a key of VALUES
    dtype: str
    maker: str  # Variable, Variable by keyword or get_variable
    target: str  # the name that it is bound to; empty when it is made inside an expression
    named: bool
    trainable: bool
    afterwards: str  # what the body does to it besides reading it


class Layout(NamedTuple):
    indent: str
    newline: str
    final_newline: bool
    alias: str
    comments: bool
    docstrings: bool
    style: str


class Recipe(NamedTuple):
    mode: str
    strategy: str
    host: str  # what builds the loop: a function, or a method of a class, module or layer
    loop: str
    body: str
    helper: str  # where the variables are made, if not in the body itself
    nesting: str
    control: str  # Python control flow around the creation
    inner_scope: str
    outer_scope: str
    settings: str  # where the names that an initial value reads are bound
    late: bool  # `scale` gets its real value only after the body is defined
    clash: str  # what else has the name of the first variable
    repeat: str
    variables: tuple[Variable, ...]
    layout: Layout

    @property
    def in_graph(self):
        return self.mode in GRAPH_MODES

    @property
    def reuses(self):
        """Whether `get_variable` is asked for one name several times."""
        again = self.repeat or self.control == "for"
        return bool(again) and any(v.maker == "get_variable" for v in self.variables)


def mostly(usual, *others):
    """Each twist is rare, or nearly every program would have one that rules out a safe fix."""
    return st.sampled_from([usual] * (2 * len(others)) + list(others))


LAYOUTS = st.builds(
    Layout,
    indent=st.sampled_from(["    ", "  ", "\t", "   "]),
    newline=mostly("\n", "\r\n"),
    final_newline=mostly(True, False),
    alias=mostly("tf", "tensorflow", "flow"),
    comments=st.booleans(),
    docstrings=st.booleans(),
    style=st.sampled_from(["plain", "multi-line calls", "semicolons", "one-line suites"]),
)


@st.composite
def variables(draw, mode, target, has_statements):
    value = draw(st.sampled_from(list(VALUES)))
    makers = ["Variable", "Variable", "Variable by keyword"]
    if mode in GRAPH_MODES:
        makers += ["get_variable"] * 2
    if not has_statements or draw(mostly(False, False, True)):
        target = ""
    # In a graph, an assignment would race with the read, and an escape is another rule's matter.
    uses = ("rebound", "written", "kept") if mode == "eager" else ("rebound",)
    return Variable(
        value=value,
        dtype=draw(st.sampled_from(VALUES[value].dtypes)),
        maker=draw(st.sampled_from(makers)),
        target=target,
        named=draw(st.booleans()),
        trainable=draw(mostly(True, False)),
        afterwards=draw(mostly("", *uses)) if target else "",
    )


@st.composite
def recipes(draw, modes):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    # Fixes under tf.function have the most ways to go wrong, so that mode counts twice.
    mode = one_of(*modes, *(mode for mode in modes if mode == "function"))
    traced = mode == "function"
    host = one_of("function", "function", *(("module", "layer") if traced else ("class",)))
    methods = ("method",) if host != "function" else ()
    loop = one_of(*LOOP_CALLS, "while_loop", *(AUTOGRAPH_LOOPS * 2 if traced else ()))
    if loop in AUTOGRAPH_LOOPS:
        body = "inline"
    else:
        body = one_of("nested def", "nested def", "module def", "lambda", "partial", *methods)

    sees_self = bool(methods) and body not in ("module def", "partial")
    sees_locals = body in ("nested def", "lambda", "inline")
    helper = draw(mostly("", "function", *(methods if sees_self else ())))
    places = ["global"]
    places += ["attribute"] if methods and body != "module def" else []
    places += ["local"] if sees_locals or body == "partial" else []
    places += ["parameter"] if "local" in places and host == "function" else []

    has_statements = bool(helper) or body != "lambda"
    can_return = bool(helper) or body != "inline"
    scopes = ["name_scope", "device", *(["variable_scope"] if mode in GRAPH_MODES else [])]
    controls = ["if", "for", *(["early return"] if can_return else [])]
    # An AutoGraph loop shares its function's names, so there these would be no clash but a bug.
    clashes = ["local", "builtin", "temporary"] if can_return else []
    clash = draw(mostly("", "global", *clashes, *(["attribute"] if methods else [])))
    first = "max" if clash == "builtin" else "bias"
    targets = draw(mostly([first], [first, "gain"], [first, first], [first, "gain", "shift"]))
    # That strategy says that the code is a TF1 graph, unless a tf.function says otherwise.
    strategies = () if mode == "eager" or host == "layer" else ("initializer",)
    nestings = ["in a loop", "in a cond"] if body != "inline" else ["in a loop"]
    nestings += ["holds a cond"] if has_statements and can_return else []
    return Recipe(
        mode=mode,
        strategy=one_of("auto", "hoist", *strategies),
        host=host,
        loop=loop,
        body=body,
        helper=helper,
        nesting=draw(mostly("", *nestings)),
        control=draw(mostly("", *controls)) if has_statements else "",
        inner_scope=draw(mostly("", *scopes)) if has_statements else "",
        outer_scope=draw(mostly("", *scopes)),
        settings=one_of(*places),
        late=draw(mostly(False, True)),
        clash=clash,
        repeat=draw(mostly("", "built twice", *(["shared body"] if body != "inline" else []))),
        variables=tuple(draw(variables(mode, target, has_statements)) for target in targets),
        layout=draw(LAYOUTS),
    )


def sample(count, seed, modes=MODES):
    """Recipes for `count` distinct programs. One seed always gives the same ones."""
    found = {}

    # Hypothesis often varies an earlier example, so most of its draws are near repeats.
    @hypothesis.settings(
        max_examples=count * 5 + 50,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        database=None,
        deadline=None,
    )
    @hypothesis.seed(seed)
    @hypothesis.given(recipes(modes))
    def collect(recipe):
        found.setdefault(program(recipe, correct=False), recipe)

    collect()
    return random.Random(seed).sample(list(found.values()), count)

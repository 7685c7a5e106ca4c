"""The choices that make up the code around a variable."""

from typing import NamedTuple

from generator.layout import Layout, draw_layout
from generator.modes import GRAPH_MODES
from generator.structure.values import VALUES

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


def draw_variable(draw, target, has_statements):
    mode = draw.mode
    value = draw.one_of(*VALUES)
    makers = ["Variable", "Variable", "Variable by keyword"]
    if mode in GRAPH_MODES:
        makers += ["get_variable"] * 2
    if not has_statements or draw.rarely():
        target = ""
    # In a graph, an assignment would race with the read, and an escape is another rule's matter.
    uses = ("rebound", "written", "kept") if mode == "eager" else ("rebound",)
    return Variable(
        value=value,
        dtype=draw.one_of(*VALUES[value].dtypes),
        maker=draw.one_of(*makers),
        target=target,
        named=draw.one_of(False, True),
        trainable=draw.mostly(True, False),
        afterwards=draw.mostly("", *uses) if target else "",
    )


def draw_recipe(draw):
    mode, one_of = draw.mode, draw.one_of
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
    helper = draw.mostly("", "function", *(methods if sees_self else ()))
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
    clash = draw.mostly("", "global", *clashes, *(["attribute"] if methods else []))
    first = "max" if clash == "builtin" else "bias"
    targets = draw.mostly([first], [first, "gain"], [first, first], [first, "gain", "shift"])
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
        nesting=draw.mostly("", *nestings),
        control=draw.mostly("", *controls) if has_statements else "",
        inner_scope=draw.mostly("", *scopes) if has_statements else "",
        outer_scope=draw.mostly("", *scopes),
        settings=one_of(*places),
        late=draw.mostly(False, True),
        clash=clash,
        repeat=draw.mostly("", "built twice", *(["shared body"] if body != "inline" else [])),
        variables=tuple(draw_variable(draw, target, has_statements) for target in targets),
        layout=draw_layout(draw),
    )

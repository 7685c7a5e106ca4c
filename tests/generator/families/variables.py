"""Variables made in a loop or a trace (LF001 to LF004).

The correct versions make the variable at the same moment, under `tf.init_scope`, so it starts from
whatever the mistaken program would have read there.
"""

from generator.draw import (
    BEFORE_CALL,
    BEFORE_LOOP,
    BEFORE_USE,
    BEFORE_VALUE,
    INSIDE,
    LATER,
    OUTSIDE,
    Meddling,
)
from generator.families.parts import (
    AUTOGRAPH_LOOPS,
    built_and_shown,
    case,
    loop,
    loop_kind,
    show,
    tensor,
    weighed,
)
from generator.layout import block
from generator.modes import FUNCTION_REPORT, GRAPH_REPORT

AFTER_CREATION = "after the creation"
BASES = {"module": "tf.Module", "layer": "tf.keras.layers.Layer"}


class Creation:
    """The statements that make a variable, with a call on its initial value or on itself."""

    def __init__(self, draw, name, *, may_call_it=True):
        self.calls_it = may_call_it and draw.rarely()
        if self.calls_it:
            self.meddling = draw.variable_meddling(name, AFTER_CREATION, LATER)
        else:
            self.meddling = draw.meddling(*OUTSIDE, *INSIDE)
        self.at = self.meddling.at
        self.name = name
        self.value = tensor(draw, self.meddling.read)
        self.is_named = self.meddling.place == BEFORE_USE or draw.rarely()

    def mistaken(self, maker="tf.Variable({})"):
        if not self.is_named:
            return [f"{self.name} = {maker.format(self.value)}"]
        made = f"{self.name} = {maker.format('start')}"
        return [f"start = {self.value}", *self.at(BEFORE_USE), made]

    def lifted(self, statement):
        return block(
            "with tf.init_scope():", [f"start = {self.value}", *self.at(BEFORE_USE), statement]
        )

    def within_body(self, lines):
        use = f"h = h * 0.5 + {weighed(self.name)}"
        return [*self.at(BEFORE_VALUE), *lines, *self.at(AFTER_CREATION), use, *self.at(LATER)]


def in_graph(strategy, maker, draw):
    # `get_variable` makes another class of variable than the one that the survey tries.
    made = Creation(draw, "w", may_call_it=maker == "Variable")
    call = "tf.Variable({})" if maker == "Variable" else 'tf.get_variable("stored", initializer={})'
    kind = loop_kind(draw)

    def write(correct):
        lines = made.lifted(f"w = {call.format('start')}") if correct else made.mistaken(call)
        return graph_program(made, kind, lines)

    return case(draw, write, {"strategy": strategy})


def passed_in(draw):
    """A helper makes the variable, from a value that the body builds."""
    made = Creation(draw, "w", may_call_it=False)
    kind = loop_kind(draw)
    call = draw.one_of('tf.get_variable("stored", initializer=first)', "tf.Variable(first)")
    helper = [*block("def weight(first):", [f"return {call}"]), ""]

    def write(correct):
        lines = made.lifted("w = weight(start)") if correct else made.mistaken("weight({})")
        return [*helper, *graph_program(made, kind, lines)]

    return case(draw, write)


def graph_program(made, kind, creation):
    body = [*loop(kind, made.within_body(creation), made.at(BEFORE_LOOP)), "return h"]
    return [
        *made.meddling.setup,
        *block("def build(h):", body),
        "",
        *made.at(BEFORE_CALL),
        "out = build(tf.constant(1.0))",
        *GRAPH_REPORT.split("\n"),
    ]


def in_eager_code(draw):
    """It runs as it is."""
    made = Creation(draw, "w")
    passes = draw.one_of(3, 3, 3, 0)
    kind = loop_kind(draw) if passes else "while_loop"
    body = loop(kind, made.within_body(made.mistaken()), made.at(BEFORE_LOOP), passes=passes)
    lines = [
        *made.meddling.setup,
        *block("def build(h):", [*body, "return h"]),
        "",
        *made.at(BEFORE_CALL),
        show("build(tf.constant(1.0))"),
        show(made.meddling.read),
    ]
    return case(draw, lambda _: lines)


def traced(host, site, draw):
    """Under tf.function. The site is a `loop`, a `guard` in a loop, or the `function` itself."""
    host = host or draw.one_of("function", "module", "layer")
    made = Creation(draw, "self.w" if site == "guard" else "w")
    kind = draw.one_of(*AUTOGRAPH_LOOPS) if site == "guard" else loop_kind(draw)
    policy = draw.one_of("", "", "", 'dtype="float64"', 'dtype="mixed_float16"')

    def creation(correct):
        if not correct and site == "guard":
            return block("if self.w is None:", made.mistaken())
        if not correct:
            return made.mistaken()
        # A Python `if`, which AutoGraph leaves alone as it assigns no attribute.
        lines = block("if not made:", made.lifted("made.extend([tf.Variable(start), start])"))
        # Without a guard, the program asks for a fresh variable each time.
        is_reset = made.calls_it and made.meddling.writes and site != "guard"
        return [*lines, "w = made[0]", *["w.assign(made[1])"] * is_reset]

    def write(correct):
        body = made.within_body(creation(correct))
        if correct:
            body = [line.replace("self.w", "w") for line in body]
        if site == "function":
            body = [*made.at(BEFORE_LOOP), *body]
        else:
            body = loop(kind, body, made.at(BEFORE_LOOP))
        if host == "function":
            definition = ["@tf.function", *block("def model(h):", [*body, "return h"]), ""]
            variables = "model.get_concrete_function(x).variables"
        else:
            definition = model_class(host, site, [*body, "return h"])
            definition.append(f"model = Model({policy if host == 'layer' else ''})")
            variables = "model.trainable_variables"
        # A call between `__init__` and the trace is what a hoist to `__init__` would jump over.
        return [
            *made.meddling.setup,
            *["made = []"] * correct,
            *definition,
            *made.at(BEFORE_CALL),
            "x = tf.constant(1.0)",
            show("model(x)"),
            f"variables = {'made[:1]' if correct else variables}",
            *FUNCTION_REPORT.split("\n"),
            show("model(x)"),
        ]

    return case(draw, write)


def model_class(host, site, body):
    setup = ["super().__init__(**kwargs)", *["self.w = None"] * (site == "guard")]
    if host == "layer":
        entry = block("def call(self, h):", ["h = tf.cast(h, tf.float32)", *body])
    else:
        entry = block("def __call__(self, h):", body)
    members = [*block("def __init__(self, **kwargs):", setup), "", "@tf.function", *entry, ""]
    return block(f"class Model({BASES[host]}):", members)


def scratch(draw):
    """A copy of the loop's state is a variable, so that it can be written to."""
    kind = loop_kind(draw)
    write_to, same = draw.one_of(
        ("w = w.assign_add(2.0)", "w = w + 2.0"),
        ("w = w.assign(w * w)", "w = w * w"),
        ("w = w.assign_sub(1.0 - h)", "w = w - (1.0 - h)"),
    )

    def write(correct):
        body = ["w = h * 1.5", same] if correct else ["w = tf.Variable(h * 1.5)", write_to]
        lines = [*loop(kind, [*body, "h = w + 1.0"]), "return h"]
        return built_and_shown(draw.mode, lines, Meddling())

    return case(draw, write)

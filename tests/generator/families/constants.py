"""Constants made in a loop's body (LF002, LF007)."""

from generator.draw import BEFORE_LOOP, BEFORE_USE, BEFORE_VALUE, INSIDE, LATER, OUTSIDE
from generator.families.parts import built_and_shown, case, loop, loop_kind, show, weighed
from generator.layout import block

# Each way for a name to outlive the body: what comes before the loop, a declaration, the name.
ESCAPES = (
    (["level = None"], ["nonlocal level"], "level"),
    (["box = types.SimpleNamespace()"], [], "box.level"),
    (["box = {}"], [], 'box["level"]'),
)


def constant(read):
    return read if read.startswith("tf.") else f"tf.constant({read}, tf.float32)"


def body(meddling, creation, name):
    use = f"h = h * 0.5 + {weighed(name)}"
    at = meddling.at
    return [*at(BEFORE_VALUE), *creation, *at(BEFORE_USE), use, *at(LATER)]


def used_later(draw):
    meddling = draw.meddling(*OUTSIDE, *INSIDE)
    before, declaration, name = draw.one_of(*ESCAPES)
    kind = loop_kind(draw)

    def write(correct):
        creation = [f"{name} = {constant(meddling.read)}"]
        if correct:
            creation = block("with tf.init_scope():", creation)
        step = [*declaration, *body(meddling, creation, name)]
        lines = [*before, *loop(kind, step, meddling.at(BEFORE_LOOP))]
        lines.append(f"return h + {weighed(name)}")
        return [*meddling.setup, *built_and_shown(draw.mode, lines, meddling)]

    return case(draw, write)


def in_the_body(draw):
    """It runs as it is."""
    meddling = draw.meddling(*OUTSIDE, *INSIDE)
    passes = draw.one_of(3, 3, 3, 0)
    kind = loop_kind(draw) if passes else "while_loop"
    step = body(meddling, [f"level = {constant(meddling.read)}"], "level")
    built = [*loop(kind, step, meddling.at(BEFORE_LOOP), passes=passes), "return h"]
    lines = [*meddling.setup, *built_and_shown(draw.mode, built, meddling), show(meddling.read)]
    return case(draw, lambda _: lines, {"extend_select": ["LF007"]})

"""Ignore comments that suppress nothing (LF901), beside text that only looks like one."""

from generator.draw import Meddling
from generator.families.parts import built_and_shown, case, loop, loop_kind
from generator.layout import block

COMMENTS = (
    "# loopfix: ignore[LF001]",
    "# loopfix: ignore",
    "# loopfix: ignore[variable-in-loop, LF106] on purpose",
    "# loopfix: file-ignore[LF202]",
    "# noqa: LF001",
    "# noqa: E501, LF002",
)


def unused(draw):
    """It runs as it is."""
    comment, kind = draw.one_of(*COMMENTS), loop_kind(draw)
    step = draw.one_of(
        [f"h = h * 2  {comment}"],
        [comment, "h = h * 2"],
        [*block(f"h = tf.add(  {comment}", ["h,", "1.0,"]), ")"],
        [*block("h = tf.add(", ["h,", comment, "1.0,"]), ")"],
        [f'h = h * len("{comment}")  {comment}'],
        ['text = """', comment, f'"""  {comment}', "h = h * len(text)"],
    )
    lines = built_and_shown(draw.mode, [*loop(kind, step), "return h"], Meddling())
    return case(draw, lambda _: lines, {"extend_select": ["LF901"]}, stale_comment=comment)

"""Turn lines of code into a file in one of many styles."""

import re
from typing import NamedTuple

STEP = "    "


class Layout(NamedTuple):
    indent: str
    newline: str
    final_newline: bool
    alias: str
    comments: bool
    docstrings: bool
    style: str


def draw_layout(draw):
    return Layout(
        indent=draw.one_of(STEP, "  ", "\t", "   "),
        newline=draw.mostly("\n", "\r\n"),
        final_newline=draw.mostly(True, False),
        alias=draw.mostly("tf", "tensorflow", "flow"),
        comments=draw.one_of(True, False),
        docstrings=draw.one_of(False, True),
        style=draw.one_of("plain", "multi-line calls", "semicolons", "one-line suites"),
    )


def block(header, lines):
    return [header, *(STEP + line for line in lines)]


def define(signature, lines, layout):
    docstring = ['"""Part of the model, naïve as it is."""'] if layout.docstrings else []
    return [*block(f"def {signature}:", [*docstring, *lines]), ""]


def call(function, arguments, layout):
    """A call as one string, which may span lines."""
    if layout.style != "multi-line calls":
        return f"{function}({', '.join(arguments)})"
    lines = [f"{STEP}{argument}," for argument in arguments]
    if layout.comments:
        lines[0] += "  # the first argument"
    return "\n".join([f"{function}(", *lines, ")"])


def statements(simple, layout):
    """Lines for statements that hold no block."""
    if layout.style in ("semicolons", "one-line suites"):
        simple = ["; ".join(simple)]
    lines = "\n".join(simple).split("\n")
    if layout.comments:
        lines[-1] += "  # after the code"
        if layout.style != "one-line suites":
            lines.insert(0, "# above the code")
    return lines


def suite(header, lines, layout):
    if layout.style == "one-line suites" and len(lines) == 1:
        is_simple = not lines[0].startswith(("with ", "if ", "for "))
        if is_simple:
            return [f"{header} {lines[0]}"]
    return block(header, lines)


def as_file(lines, layout):
    text = "\n".join(line.rstrip() for line in lines)
    text = re.sub(r"\btf\b", layout.alias, text).replace("tensorflow as tensorflow", "tensorflow")
    text = re.sub(f"(?m)^(?:{STEP})+", lambda run: run[0].replace(STEP, layout.indent), text)
    return (text + "\n" * layout.final_newline).replace("\n", layout.newline).encode()

"""The fixes as a patch that `git apply` and `patch -p1` take."""

from __future__ import annotations

import difflib
import io
import os
import re
from collections.abc import Mapping

import click

from loopfix.core.paths import relative
from loopfix.report.printable import printable

COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def patch(changes: Mapping[str, tuple[bytes, bytes]]) -> bytes:
    lines = []
    for path, contents in changes.items():
        # Git will not patch through a link.
        name = os.fsencode(relative(os.path.realpath(path)))
        # Only a line feed ends a line for git.
        old, new = (io.BytesIO(data).readlines() for data in contents)
        names = _quoted(b"a/" + name), _quoted(b"b/" + name)
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, *names):
            ended = line.endswith(b"\n")
            lines.append(line if ended else line + b"\n\\ No newline at end of file\n")
    return b"".join(lines)


def for_terminal(patch: bytes) -> str:
    """A patch to read rather than to apply."""
    lines = patch.decode(errors="backslashreplace").split("\n")[:-1]
    shown = (printable(line.rstrip("\r").expandtabs()) for line in lines)
    return "".join(click.style(line, COLOURS.get(line[:1])) + "\n" for line in shown)


def _quoted(name: bytes) -> bytes:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], name)
    if escaped != name:
        return b'"' + escaped + b'"'
    return name + b"\t" if b" " in name else name

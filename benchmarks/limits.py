"""Time `loopfix` on files past each limit, under a 2 GB memory cap. Needs Linux.

Run it as `python benchmarks/limits.py`. It exits 1 unless every file gets LF900.
"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

MEMORY_CAP = 2 * 1024**3
# Without a loop, a file would be skipped unread.
LOOP = """\
import tensorflow as tf
tf.while_loop(lambda i: i < 3, lambda i: i + tf.Variable(tf.constant(1)), [0])
"""


def notebook(*cells: str) -> str:
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


FILES: dict[str, Callable[[], str]] = {
    "sum.py": lambda: LOOP + "1" + " + 1" * 10_000,
    "sum_python2.py": lambda: LOOP + "print 1" + " + 1" * 10_000,
    "sum_newer_syntax.py": lambda: LOOP + "type A = int\nf'{1" + " + 1" * 10_000 + "}'",
    "sum.ipynb": lambda: notebook(LOOP, "1" + " + 1" * 10_000),
    "or.py": lambda: LOOP + "a" + " or a" * 100_000,
    "calls.py": lambda: LOOP + "a" + ".b()" * 100_000,
    "elif.py": lambda: LOOP + "if a: b\n" + "elif a: b\n" * 10_000,
    "brackets.py": lambda: LOOP + "[" * 100_000 + "]" * 100_000,
    "blocks.py": lambda: LOOP + "".join(" " * depth + "if a:\n" for depth in range(1_000)),
    "tokens.py": lambda: LOOP + "[" + "1," * 1_900_000 + "]",
    "strings.py": lambda: LOOP + "[" + "''," * 1_300_000 + "]",
    "lines.py": lambda: LOOP + "#\n" * 1_000_000,
    "characters.py": lambda: LOOP + "a = 1\n" * 10_000_000,
    "bytes.py": lambda: LOOP + "a = 1\n" * 20_000_000,
    "cells.ipynb": lambda: notebook(LOOP, *["a = 1"] * 500_000),
}


def measure(path: Path) -> tuple[bool, float, int]:
    """Whether the file got LF900, the CPU seconds, and the peak memory in MB."""
    with subprocess.Popen(
        [sys.executable, "-m", "loopfix", "--no-cache", "--format", "concise", str(path)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    refused = os.waitstatus_to_exitcode(status) == 1 and b"LF900" in output
    return refused, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main() -> int:
    failures = 0
    print(f"{'file':22}{'size, MB':>9}{'CPU, s':>8}{'peak, MB':>10}  result")
    with tempfile.TemporaryDirectory() as folder:
        for name, make in FILES.items():
            path = Path(folder, name)
            size = path.write_text(make()) / 1e6
            refused, seconds, peak = measure(path)
            failures += not refused
            result = "LF900" if refused else "NOT REFUSED"
            print(f"{name:22}{size:9.2f}{seconds:8.2f}{peak:10}  {result}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

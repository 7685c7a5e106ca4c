"""Measure loopfix's CPU time and memory, with every rule on, beside other linters.

The subject is a copy of TensorFlow's `tensorflow/python`. Commands that are compared take turns,
so that a busy spell of the machine falls on both. ruff and pyflakes must be installed.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import corpus
from processes import LOOPFIX, Run, run
from tables import print_table

from loopfix.core.catalog import RULES

SUBJECT = "tensorflow/python"
SUBFOLDER = f"{SUBJECT}/ops/linalg"
FILE_WITHOUT_LOOP = f"{SUBJECT}/util/lock_util.py"
FILE_WITH_LOOP = f"{SUBJECT}/ops/distributions/multinomial.py"  # 314 lines
FIXIT = "fixit==2.2.1"
MEMORY_LIMIT = 300

CACHED = (*LOOPFIX, f"--select={','.join(RULES)}", "--format=concise")
UNCACHED = (*CACHED, "--no-cache")
LOOP = """
def encode{number}(x):
    def step(t, h):
        bias = tf.Variable({value})
        return t + 1, h + bias

    return tf.while_loop(lambda t, h: t < {number}, step, [0, x])[1]

"""
Command = Sequence[str | Path]


class Row(NamedTuple):
    measure: str
    loopfix: str
    beside: str
    ratio: str
    limit: str
    met: bool | None  # None where there is no target


def compared(measure: str, ours: float, other: str, theirs: float, limit: float | None) -> Row:
    ratio = ours / theirs
    target, met = ("", None) if limit is None else (f"{limit:g}", ratio <= limit)
    return Row(measure, f"{ours:.3f} s", f"{other}: {theirs:.3f} s", f"{ratio:.2f}", target, met)


def yes_or_no(measure: str, holds: bool) -> Row:
    return Row(measure, "yes" if holds else "no", "", "", "", holds)


def tool(name: str) -> str:
    """The program itself: `python -m ruff` would add Python's start to ruff's time."""
    found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    return found or sys.exit(f"{name} is not installed")


class Bench:
    def __init__(self, folder: Path, runs: int) -> None:
        self.folder = folder
        self.runs = runs
        self.peak = 0.0
        shutil.copytree(corpus.folder("tensorflow-cpu") / SUBJECT, folder / SUBJECT)
        self.run([*UNCACHED, FILE_WITH_LOOP])  # Writes loopfix's bytecode.

    def run(self, command: Command) -> Run:
        result = run(command, self.folder)
        if result.crashed:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-3000:]}")
        if tuple(command[: len(LOOPFIX)]) == LOOPFIX:
            self.peak = max(self.peak, result.megabytes)
        return result

    def medians(self, *commands: Command, runs: int | None = None) -> list[float]:
        rounds = [[self.run(each).seconds for each in commands] for _ in range(runs or self.runs)]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    @cached_property
    def ruff(self) -> Command:
        return [tool("ruff"), "check", "--no-cache", "--isolated", SUBJECT]

    def cold(self) -> Iterator[Row]:
        commands = [*UNCACHED, SUBJECT], self.ruff, [tool("pyflakes"), SUBJECT]
        ours, ruff, pyflakes = self.medians(*commands)
        yield compared("No cache", ours, "ruff", ruff, 8)
        yield compared("No cache", ours, "pyflakes", pyflakes, 1)

    def warm(self) -> Iterator[Row]:
        first = self.run([*CACHED, SUBJECT]).stdout
        ours, ruff = self.medians([*CACHED, SUBJECT], self.ruff)
        yield compared("Warm cache", ours, "ruff", ruff, 0.5)
        yield yes_or_no("Same output from the cache", self.run([*CACHED, SUBJECT]).stdout == first)

    def beside_import(self, measure: str, file: str, modules: str) -> Row:
        # Runs this short are noisy, and cheap to repeat.
        commands = [*UNCACHED, file], [sys.executable, "-c", f"import {modules}"]
        ours, theirs = self.medians(*commands, runs=5 * self.runs)
        return compared(measure, ours, f"`import {modules}`", theirs, 1.5)

    def empty(self) -> Iterator[Row]:
        yield self.beside_import("One file with nothing to check", FILE_WITHOUT_LOOP, "click")
        imports = self.run([sys.executable, "-X", "importtime", *UNCACHED[1:], FILE_WITHOUT_LOOP])
        yield yes_or_no("libcst is not imported for it", "libcst" not in imports.stderr)

    def single(self) -> Iterator[Row]:
        yield self.beside_import("One 300-line file with a loop", FILE_WITH_LOOP, "click, libcst")

    def files(self) -> Iterator[Row]:
        for number in range(10):
            copy = self.folder / "tenfold" / str(number) / SUBJECT
            shutil.copytree(self.folder / SUBJECT, copy)
        (once,) = self.medians([*UNCACHED, "tenfold/0"])
        tenfold = self.run([*UNCACHED, "tenfold"]).seconds
        yield compared("Ten times the files (one run)", tenfold, "one copy", once, 12)

    def loops(self) -> Iterator[Row]:
        # Each mistake costs a fix as well, so the two can scale differently.
        for kind, value in ("correct", "lambda: tf.ones([2])"), ("mistaken", "tf.ones([2])"):
            commands: list[Command] = []
            for count in 500, 50:
                text = "import tensorflow.compat.v1 as tf\n\ntf.disable_v2_behavior()\n\n"
                text += "".join(LOOP.format(number=n, value=value) for n in range(count))
                path = self.folder / f"{kind}{count}" / "loops.py"
                path.parent.mkdir()
                path.write_text(text)
                commands.append([*UNCACHED, path])
            many, few = self.medians(*commands)
            yield compared(f"500 {kind} loops in one file", many, "50 loops", few, 12)
            # Giving up early would look like good scaling.
            reported = self.run(commands[0]).stdout.count(" LF002 ")
            yield yes_or_no("They get the right findings", reported == 500 * (kind == "mistaken"))

    def jobs(self) -> Iterator[Row]:
        reports = {self.run([*UNCACHED, f"--jobs={n}", SUBJECT]).stdout for n in (1, 2, 4)}
        yield yes_or_no("Same output for `--jobs` 1, 2 and 4", len(reports) == 1 and all(reports))

    def fixit(self) -> Iterator[Row]:
        # It has an environment of its own, so that it cannot change loopfix's libcst.
        home = corpus.ROOT / f".{FIXIT.replace('==', '-')}"
        if not (home / "bin/fixit").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([home / "bin/python", "-m", "pip", "install", "-q", FIXIT], check=True)
        ours, theirs = self.medians([*UNCACHED, SUBFOLDER], [home / "bin/fixit", "lint", SUBFOLDER])
        yield compared(f"`{SUBFOLDER}`", ours, FIXIT.replace("==", " "), theirs, None)


MEASURES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    measure.__name__: measure
    for measure in (
        Bench.cold,
        Bench.warm,
        Bench.empty,
        Bench.single,
        Bench.files,
        Bench.loops,
        Bench.jobs,
        Bench.fixit,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--runs", type=int, default=3, help="how many to take the median of")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.runs)
        for name in dict.fromkeys(arguments.only):
            for row in MEASURES[name](bench):
                print(*row[:4], sep="  ", file=sys.stderr)
                rows.append(row)
    peak, limit = f"{bench.peak:.0f} MB", f"{MEMORY_LIMIT} MB"
    rows.append(Row("Peak memory per process", peak, "", "", limit, bench.peak <= MEMORY_LIMIT))

    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"CPU time, median of at least {arguments.runs}, on {machine}.\n")
    verdicts = {True: "yes", False: "**no**", None: ""}
    header = ("Measure", "loopfix", "Beside", "Ratio", "At most", "Met")
    print_table(header, [(*row[:-1], verdicts[row.met]) for row in rows])
    return 1 if any(row.met is False for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())

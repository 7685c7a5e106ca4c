"""Judge loopfix's fixes on many generated programs, with TensorFlow as the judge.

It needs the test dependencies, and LOOPFIX_TF1_PYTHON for the programs that run on TensorFlow 1.15.
Each fault is saved as a folder with main.py, correct.py, fixed.py and reason.txt.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from tables import print_table

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from engines import Engine
from generator.judge import FaultError, judge
from generator.program import program
from generator.recipes import MODES, sample

COLUMNS = (
    "programs",
    "failed before",
    "safely fixed",
    "partly fixed",
    "unsafe only",
    "no fix",
    "not reported",
    "nothing to report",
    "faults",
)


def save(folder: Path, reason: str, texts: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "reason.txt").write_text(reason + "\n", encoding="utf-8")
    for name, text in texts.items():
        (folder / f"{name}.py").write_bytes(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="these of the programs")
    parser.add_argument("--minutes", type=float, help="start no more programs after this long")
    parser.add_argument("--scratch", type=Path, metavar="FOLDER", help="where faults are saved")
    arguments = parser.parse_args()
    tf1_python = os.environ.get("LOOPFIX_TF1_PYTHON")
    if not tf1_python:
        parser.error("LOOPFIX_TF1_PYTHON must name a Python with TensorFlow 1.15")
    scratch = arguments.scratch or Path(tempfile.mkdtemp(prefix="loopfix-generated-"))
    deadline = time.monotonic() + 60 * (arguments.minutes or float("inf"))
    recipes = sample(arguments.programs, arguments.seed)
    tallies: dict[str, Counter[str]] = {mode: Counter() for mode in MODES}

    with ExitStack() as stack:
        tf1, tf2 = (stack.enter_context(closing(Engine(p))) for p in (tf1_python, sys.executable))
        for number in arguments.only or range(len(recipes)):
            if time.monotonic() > deadline:
                break
            recipe = recipes[number]
            tally, folder = tallies[recipe.mode], f"{arguments.seed}-{number}"
            tally["programs"] += 1
            try:
                verdict = judge(recipe, tf1 if recipe.mode == "tf1" else tf2)
            except FaultError as fault:
                tally["faults"] += 1
                save(scratch / "faults" / folder, f"{fault}\n\n{recipe}", fault.texts)
                print(f"fault {folder}: {str(fault).splitlines()[0][:200]}", file=sys.stderr)
                continue
            tally[verdict.result] += 1
            tally["failed before"] += verdict.failed_before
            # Silence breaks no promise, but it is worth a look.
            if verdict.result == "not reported":
                text = program(recipe, correct=False)
                save(scratch / "not-reported" / folder, str(recipe), {"main": text})
            if (done := sum(t["programs"] for t in tallies.values())) % 100 == 0:
                print(f"{done} programs judged", file=sys.stderr)

    tallies["All"] = sum(tallies.values(), Counter())
    rows = [(mode, *(tally[column] for column in COLUMNS)) for mode, tally in tallies.items()]
    print_table(("Mode", *map(str.capitalize, COLUMNS)), rows)
    print(f"Faults and unreported failures are saved in {scratch}", file=sys.stderr)
    return 1 if tallies["All"]["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())

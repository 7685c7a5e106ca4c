"""The calls that an engine's own libraries offer, as its survey finds them."""

import json
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from generator.modes import IMPORTS


class Call(NamedTuple):
    owner: str  # a module, "methods" or "statements"
    statement: str  # with {x} for the subject
    effect: str  # writes, reads, or views: it returns something that shares the subject's data
    repeats: bool


@cache
def _survey(engine, preamble, call):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("survey.py", "sources.py"):
            shutil.copy(Path(__file__).with_name(name), folder)
        main = Path(folder, "main.py")
        main.write_text("\n".join([*preamble, "import survey", f"survey.{call}"]))
        outcome = engine.run(main)
    if outcome.error:
        raise RuntimeError(f"{call} failed: {outcome.error}")
    return [Call(*each) for each in json.loads(outcome.prints.splitlines()[-1])]


def source_calls(engine, name):
    return _survey(engine, ("import tensorflow as tf",), f"survey_source(tf, {name!r})")


def variable_calls(engine, mode):
    return _survey(engine, tuple(IMPORTS[mode]), f"survey_variable(tf, {mode!r})")

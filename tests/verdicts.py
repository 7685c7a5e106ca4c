"""Keep what TensorFlow made of each program, so that only changed programs are run again."""

import hashlib
import os
import pickle
import subprocess
import tempfile
from contextlib import closing
from functools import cached_property
from pathlib import Path

import engines
from engines import Outcome

FOLDER = Path(__file__).parents[1] / ".verdicts"
# Python 3.7 has no importlib.metadata, but the names of these folders hold the versions.
VERSIONS = """
import glob, os, sys
print(sys.version)
print(sorted(os.path.basename(p) for folder in sys.path for p in glob.glob(folder + "/*-info")))
"""


def open_engine(python):
    """An engine, to be closed. CI takes no verdict on trust."""
    engine = engines.Engine(python)
    return closing(engine if os.environ.get("CI") == "true" else Remembering(engine, FOLDER))


def contents(folder):
    """The bytes of each file, and None for each folder."""
    return {
        path.relative_to(folder).as_posix(): None if path.is_dir() else path.read_bytes()
        for path in sorted(folder.rglob("*"))
    }


def restore(folder, before, after):
    for name in sorted(before.keys() - after.keys(), reverse=True):
        (os.rmdir if before[name] is None else os.remove)(folder / name)
    for name, data in after.items():
        if data is None:
            (folder / name).mkdir(exist_ok=True)
        elif data != before.get(name):
            (folder / name).write_bytes(data)


class Remembering:
    """An engine that runs each program once. A program is all that its folder holds."""

    def __init__(self, engine, store):
        self.python = engine.python
        self.close = engine.close
        self._engine = engine
        self._store = store

    @cached_property
    def _installation(self):
        versions = subprocess.check_output([self.python, "-I", "-c", VERSIONS])
        switches = sorted(item for item in os.environ.items() if item[0].startswith("TF_"))
        return versions, switches, Path(engines.__file__).read_bytes()

    def run(self, main):
        main = Path(main).resolve()
        before = contents(main.parent)
        key = repr((self._installation, main.name, before)).encode()
        entry = self._store / hashlib.sha256(key).hexdigest()
        if entry.exists():
            outcome, after = pickle.loads(entry.read_bytes())
            restore(main.parent, before, after)
            return Outcome(*outcome)
        outcome = self._engine.run(main)
        # Being killed says more about the machine than about the program.
        if not outcome.error.startswith(("Killed", "KeyboardInterrupt")):
            self._store.mkdir(exist_ok=True)
            # Another worker must never read half an entry.
            with tempfile.NamedTemporaryFile(dir=self._store, delete=False) as file:
                pickle.dump((tuple(outcome), contents(main.parent)), file)
            os.replace(file.name, entry)
        return outcome

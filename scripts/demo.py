"""Watch a program crash, mend it with loopfix, and run it again. Works on a copy."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile

from environment import CHECKOUT, PROGRAMS, set_up

EXAMPLE = "tree_rnn.py"


def loopfix(folder: str, *flags: str) -> int:
    print(f"\n$ loopfix {' '.join([*flags, EXAMPLE])}", flush=True)
    return subprocess.run([PROGRAMS / "loopfix", *flags, EXAMPLE], cwd=folder).returncode


def run_example(folder: str) -> int:
    print(f"\n$ python {EXAMPLE}", flush=True)
    quiet = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    done = subprocess.run(
        [PROGRAMS / "python", EXAMPLE], cwd=folder, env=quiet, capture_output=True, text=True
    )
    # Of a traceback, the last line says it all.
    print(done.stderr.strip().splitlines()[-1] if done.returncode else done.stdout.rstrip())
    return done.returncode


def main() -> int:
    set_up("tensorflow")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(CHECKOUT / "examples" / EXAMPLE, folder)
        run_example(folder)
        loopfix(folder)
        loopfix(folder, "--diff")
        return loopfix(folder, "--apply") or run_example(folder)


if __name__ == "__main__":
    sys.exit(main())

"""The virtual environment that the demo and the tests share."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
FOLDER = CHECKOUT / ".venv"
PROGRAMS = FOLDER / ("Scripts" if os.name == "nt" else "bin")


def set_up(extras: str) -> None:
    """Install the checkout, with some of its extras, into .venv."""
    if sys.version_info < (3, 10):  # noqa: UP036 - any Python may start this script
        sys.exit("loopfix needs Python 3.10 or later.")
    if not PROGRAMS.is_dir():
        venv.create(FOLDER, with_pip=True)
    # Even with nothing to do, pip takes several seconds.
    stamp = FOLDER / f"installed-{extras}"
    wanted = hashlib.sha256((CHECKOUT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    wait = " TensorFlow takes a few minutes the first time." if "tensorflow" in extras else ""
    print(f"Installing into .venv.{wait}", flush=True)
    install = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "-e", f".[{extras}]"]
    if subprocess.run(install, cwd=CHECKOUT).returncode:
        sys.exit("The installation failed; see pip's message above.")
    stamp.write_text(wanted)

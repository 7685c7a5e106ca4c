"""Run a command and measure it."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parent.parent
LOOPFIX = (sys.executable, "-m", "loopfix")
# ru_maxrss counts bytes on macOS and kilobytes elsewhere.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Run(NamedTuple):
    status: int
    stdout: str
    stderr: str
    seconds: float  # of CPU, with every child that the command waited for
    megabytes: float  # the peak of the largest of those processes

    @property
    def crashed(self) -> bool:
        # Python exits with 1 too when it cannot start the module at all.
        did_not_run = "Traceback (most recent" in self.stderr or "No module named" in self.stderr
        return self.status not in (0, 1) or did_not_run


def run(command: Sequence[str | Path], folder: Path) -> Run:
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT)}
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        return Run(
            process.returncode,
            out.read().decode(errors="replace"),
            err.read().decode(errors="replace"),
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss * RSS_UNIT / 1e6,
        )

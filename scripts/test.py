"""Run the tests in a virtual environment. Arguments go to pytest."""

import subprocess
import sys

from environment import CHECKOUT, PROGRAMS, set_up

set_up("tensorflow,test,lint")
sys.exit(
    subprocess.run([PROGRAMS / "python", "-m", "pytest", *sys.argv[1:]], cwd=CHECKOUT).returncode
)

"""The ops that stop a gradient, and those that pass it on, do so on the real libraries."""

import json
import shutil
from pathlib import Path

import pytest

from loopfix.specs.gradients import SMOOTH, STOPS


@pytest.mark.parametrize("engine", ["tf1", "tf2"])
def test_a_gradient_passes_the_smooth_ops_and_no_stop(engine, request, tmp_path):
    (tmp_path / "question.json").write_text(json.dumps(sorted(SMOOTH | STOPS)))
    probe = shutil.copy(Path(__file__).with_name("gradient_probe.py"), tmp_path)
    outcome = request.getfixturevalue(engine).run(probe)
    assert outcome.error == ""
    reached = json.loads(outcome.prints.splitlines()[-1])
    assert {name for name, operands in reached.items() if all(operands)} == SMOOTH
    assert {name for name, operands in reached.items() if not any(operands)} == STOPS

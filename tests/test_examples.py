"""The program in examples/ crashes as it stands, and learns once it is mended."""

import json
import shutil
from pathlib import Path

import pytest
from in_process import loopfix

EXAMPLE = Path(__file__).parents[1] / "examples" / "tree_rnn.py"


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copy(EXAMPLE, tmp_path)


def test_tensorflow_rejects_the_example(program, tf2):
    assert "is from inside a control-flow construct" in tf2.run(program).error


def test_both_mistakes_have_a_safe_fix(program):
    findings = json.loads(loopfix("--format", "json").stdout)
    assert [(f["code"], f["fix"]["safety"]) for f in findings] == [("LF002", "safe")] * 2


@pytest.mark.parametrize("strategy", ["auto", "hoist", "initializer"])
def test_tensorflow_trains_the_mended_example(program, strategy, tf2):
    assert loopfix("--apply", "--strategy", strategy).exit_code == 0
    outcome = tf2.run(program)
    assert not outcome.error
    assert outcome.prints.splitlines() == [
        "very good: positive",
        "very bad: negative",
        "not very good: negative",
        "not bad: positive",
    ]

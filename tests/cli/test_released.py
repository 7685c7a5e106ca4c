"""What version 0.1.0 wrote, or was written for it, still works.

In released/, `ci/baseline.json` is what its `--write-baseline` wrote. `ci/report.json` is its
`--format json`, after `src/new.py` was added. Neither is ever to be written again.
"""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def released(project):
    shutil.copytree(RELEASED, project.root, dirs_exist_ok=True)
    return project


def test_its_settings_and_its_baseline_open_whole(released):
    (expected,) = json.loads(released.read("ci/report.json"))
    recorded = sum(
        each["count"] for each in json.loads(released.read("ci/baseline.json"))["findings"]
    )
    done = released.run("--format", "json", status=1)
    assert f"1 finding ({recorded} more in the baseline)" in done.stderr
    (finding,) = json.loads(done.stdout)
    wording = {"message", "related", "notes", "advice", "fix"}
    assert all(finding[key] == expected[key] for key in expected.keys() - wording)
    assert finding.keys() >= expected.keys()
    assert finding["fix"].keys() >= expected["fix"].keys()
    assert finding["related"][0].keys() >= expected["related"][0].keys()


def test_its_settings_steer_the_fixes(released):
    released.run("--apply", status=0)
    assert "constant_initializer" in released.read("src/new.py")

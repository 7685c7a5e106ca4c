"""The generated lists are what the installed libraries give, with nothing left out."""

import importlib
import json
import shutil
from pathlib import Path
from typing import get_args

import pytest

from loopfix.specs import generated

SCRIPTS = Path(__file__).parents[2] / "scripts"
ADVICE = "run scripts/generate_specs.py"


@pytest.fixture(scope="module")
def surveys(tf1, tf2, tmp_path_factory):
    script = shutil.copy(SCRIPTS / "survey.py", tmp_path_factory.mktemp("survey"))
    outcomes = [engine.run(script) for engine in (tf1, tf2)]
    assert [outcome.error for outcome in outcomes] == ["", ""]
    return [json.loads(outcome.prints.splitlines()[-1]) for outcome in outcomes]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module("generate_specs")


def test_each_group_is_complete(surveys, script):
    found = {group: set(names) for group, names in script.groups(surveys).items()}
    stored = {group: generated.names_in(group) for group in get_args(generated.Group)}
    assert stored == found, ADVICE


def test_each_signature_is_the_real_one(surveys, script):
    assert generated.signatures() == script.signatures(surveys), ADVICE

"""The two TensorFlow installations that judge programs, and the choice of the quick tests."""

import os
import sys

import pytest
from needs import needs_tensorflow, starts_a_process
from verdicts import open_engine

MARKERS = {"tensorflow": needs_tensorflow, "process": starts_a_process}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="no TensorFlow, and no processes")
    parser.addoption("--update-snapshots", action="store_true", help="rewrite the fixtures' diffs")


# First, so that -m sees the markers.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    quick, slow = [], []
    for item in items:
        for marker, applies in MARKERS.items():
            if applies(item):
                item.add_marker(marker)
        (slow if any(map(item.get_closest_marker, MARKERS)) else quick).append(item)
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=slow)
        items[:] = quick


def engine_for(python, config):
    # A test that works out a fixture's name as it runs cannot be marked beforehand.
    if config.getoption("quick"):
        pytest.skip("needs TensorFlow")
    if not python:
        reason = "LOOPFIX_TF1_PYTHON does not name a Python with TensorFlow 1.15"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return open_engine(python)


@pytest.fixture(scope="session")
def tf2(pytestconfig):
    with engine_for(sys.executable, pytestconfig) as engine:
        yield engine


@pytest.fixture(scope="session")
def tf1(pytestconfig):
    with engine_for(os.environ.get("LOOPFIX_TF1_PYTHON"), pytestconfig) as engine:
        yield engine

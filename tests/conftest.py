"""The two TensorFlow installations that judge programs."""

import os
import sys
from contextlib import closing

import pytest
from engines import Engine


@pytest.fixture(scope="session")
def tf2():
    with closing(Engine(sys.executable)) as engine:
        yield engine


@pytest.fixture(scope="session")
def tf1():
    python = os.environ.get("LOOPFIX_TF1_PYTHON")
    if not python:
        reason = "LOOPFIX_TF1_PYTHON does not name a Python with TensorFlow 1.15"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    with closing(Engine(python)) as engine:
        yield engine

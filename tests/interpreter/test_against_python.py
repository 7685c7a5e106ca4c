"""The trace may know little about a value, but nothing that Python contradicts.

Each paragraph of the two text files is a program that leaves a value in `r`. Those of scripts.txt
hold only where every statement is traced, which is not so in a module that is imported.
"""

import sys
from pathlib import Path
from types import ModuleType

import pytest

from loopfix.core.findings import Options
from loopfix.facts.dialect import Dialect
from loopfix.facts.queries import options_of
from loopfix.facts.values import ABSENT, Const, Plain
from loopfix.interpreter import modules
from loopfix.models.hooks import TensorFlowTracer
from loopfix.source.imports import Resolver
from loopfix.source.workspace import Workspace
from loopfix.specs.names import LIBRARIES

PROGRAMS, SCRIPTS = (
    (Path(__file__).parent / name).read_text().split("\n\n")
    for name in ("programs.txt", "scripts.txt")
)


def traced(program, folder, *, is_script):
    path = str(folder / "program.py")
    workspace = Workspace({path: program.encode()})
    source, resolver = workspace.source(path), Resolver(workspace, (), LIBRARIES)
    t = TensorFlowTracer(source, resolver, Options(frozenset()), Dialect(graph=False, reason=""))
    scope = modules.run_in_full(t, source, "__main__") if is_script else modules.load(t, path)
    return t.force(scope.slots.get("r", ABSENT))


def real(program, monkeypatch):
    if "numpy" in program:
        pytest.importorskip("numpy")
    module = ModuleType("program")
    monkeypatch.setitem(sys.modules, "program", module)
    exec(program, vars(module))
    return module.r


def covers(value, result):
    def fits(option):
        if isinstance(option, Const):
            return type(option.value) is type(result) and option.value == result
        if isinstance(option, Plain) and option.dtype:
            return option.dtype.startswith(type(result).__name__)
        return option is not ABSENT

    return any(map(fits, options_of(value)))


@pytest.mark.parametrize("number", range(len(PROGRAMS + SCRIPTS)))
def test_a_script_is_traced_as_python_runs_it(number, tmp_path, monkeypatch):
    program = (PROGRAMS + SCRIPTS)[number]
    assert covers(traced(program, tmp_path, is_script=True), real(program, monkeypatch)), program


@pytest.mark.parametrize("number", range(len(PROGRAMS)))
def test_a_module_is_loaded_as_python_runs_it(number, tmp_path, monkeypatch):
    program = PROGRAMS[number]
    assert covers(traced(program, tmp_path, is_script=False), real(program, monkeypatch)), program


def test_a_value_that_is_known_covers_no_other(tmp_path):
    value = traced("sizes = [2 * i for i in range(3)]\nr = sizes[2]", tmp_path, is_script=False)
    assert covers(value, 4)
    assert not covers(value, 2)
    assert not covers(value, 4.0)

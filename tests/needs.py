"""Tell from a test's fixtures and code what it needs, so that no one has to mark it."""

import inspect
from types import CodeType

ENGINES = ("tf1", "tf2")


def needs_tensorflow(item):
    # A parameter such as "tf1" or "on_tf1" names a fixture that the test asks for as it runs.
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [*item.fixturenames, *(value for value in parameters if isinstance(value, str))]
    return any(name.rpartition("_")[2] in ENGINES for name in names)


def starts_a_process(item):
    """Whether it uses `project`, or reaches `subprocess` through the functions of its module."""
    module = vars(item.module)
    reached, waiting = set(), {item.originalname, *item.fixturenames}
    while waiting:
        reached.add(name := waiting.pop())
        function = inspect.unwrap(module[name]) if callable(module.get(name)) else None
        if inspect.isfunction(function) and function.__globals__ is module:
            waiting |= names_in(function.__code__) - reached
    return "project" in item.fixturenames or "subprocess" in reached


def names_in(code):
    inner = (names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)

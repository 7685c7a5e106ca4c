"""Find real loop bodies, and the helpers that they call, with nothing but `ast`.

This shares no code with loopfix, so that it cannot share its blind spots.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from corpus import sources

LOOP_NAMES = "while_loop|map_fn|scan|foldl|foldr"
TENSORFLOW = r"tensorflow(\.compat\.v[12])*"
INTERNAL = r"tensorflow\.python\.ops\.(control_flow_ops|functional_ops|map_fn|while_loop|while_v2)"
LOOP_API = re.compile(rf"(?:{TENSORFLOW}|{INTERNAL})\.(?P<name>{LOOP_NAMES})(_v2)?")

Function = ast.FunctionDef | ast.Lambda
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.Module)


class Module:
    """A parsed file, and what its names are bound to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = path.read_bytes()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(self.data)
        self.parents = {c: node for node in ast.walk(self.tree) for c in ast.iter_child_nodes(node)}
        # An import is bound to its dotted name, and anything else to its node.
        self.bindings: dict[tuple[ast.AST, str], list[ast.AST | str]] = {}
        for node in self.parents:
            for name, value in self._bound_by(node):
                self.bindings.setdefault((next(self.scopes(node)), name), []).append(value)

    def _bound_by(self, node: ast.AST) -> Iterator[tuple[str, ast.AST | str]]:
        match node:
            case ast.Import():
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    yield (alias.asname, alias.name) if alias.asname else (top, top)
            case ast.ImportFrom():
                for alias in node.names:
                    dotted = f"{'.' * node.level}{node.module}.{alias.name}"
                    yield alias.asname or alias.name, dotted
            case ast.FunctionDef() | ast.ClassDef():
                yield node.name, node
            case ast.arg():
                yield node.arg, node
            case ast.Name(ctx=ast.Store()):
                parent = self.parents[node]
                yield node.id, parent.value if isinstance(parent, ast.Assign) else node

    def scopes(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            if isinstance(node, SCOPES):
                yield node

    def lookup(self, name: str, user: ast.AST) -> list[ast.AST | str]:
        for scope in self.scopes(user):
            if not isinstance(scope, ast.ClassDef) and (scope, name) in self.bindings:
                return self.bindings[scope, name]
        return []

    def imported(self, name: str, user: ast.AST) -> str:
        """The one thing that a name is imported as, or the empty string."""
        values = set(self.lookup(name, user))
        value = values.pop() if len(values) == 1 else ""
        return value if isinstance(value, str) else ""

    def dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            owner = self.dotted(node.value)
            return owner and f"{owner}.{node.attr}"
        return self.imported(node.id, node) if isinstance(node, ast.Name) else ""

    def function(self, node: ast.expr) -> Function | None:
        """The def or lambda in this file that an expression plainly names."""
        match node:
            case ast.Lambda():
                return node
            case ast.Name():
                values = self.lookup(node.id, node)
            case ast.Attribute(value=ast.Name(id="self")):
                classes = [scope for scope in self.scopes(node) if isinstance(scope, ast.ClassDef)]
                values = self.bindings.get((classes[0], node.attr), []) if classes else []
            case _:
                return None
        functions = [value for value in values if isinstance(value, Function)]
        if len(functions) != len(values):
            return None
        if len(functions) > 1:
            functions = [function for function in functions if function.lineno < node.lineno]
        return max(functions, key=lambda function: function.lineno, default=None)


@lru_cache(maxsize=32)
def load(path: Path) -> Module | None:
    try:
        return Module(path)
    except (OSError, SyntaxError):
        return None


class Site(NamedTuple):
    module: Module
    body: Function
    form: str
    helper: tuple[Module, Function] | None


def body_argument(module: Module, call: ast.Call) -> ast.expr | None:
    api = LOOP_API.fullmatch(module.dotted(call.func))
    if not api:
        return None
    position, keyword = (1, "body") if api["name"] == "while_loop" else (0, "fn")
    by_keyword = (given.value for given in call.keywords if given.arg == keyword)
    return call.args[position] if len(call.args) > position else next(by_keyword, None)


def form_of(module: Module, body: Function) -> str:
    if isinstance(body, ast.Lambda):
        return "lambda"
    forms = {ast.Module: "module def", ast.ClassDef: "method"}
    return forms.get(type(next(module.scopes(body))), "nested def")


def own_nodes(module: Module, function: Function) -> Iterator[ast.AST]:
    """What runs when a function is called, without the functions defined in it."""
    for part in function.body if isinstance(function.body, list) else [function.body]:
        yield from (node for node in ast.walk(part) if next(module.scopes(node)) is function)


def callee(module: Module, call: ast.Call, root: Path) -> tuple[Module, Function] | None:
    if function := module.function(call.func):
        return module, function
    *parts, name = module.dotted(call.func).split(".")
    # TensorFlow's own functions are an API to loopfix, even in TensorFlow's own source.
    if parts and parts[0] not in ("", "tensorflow"):
        other = load(root.joinpath(*parts).with_suffix(".py"))
        match other and other.bindings.get((other.tree, name)):
            case [ast.FunctionDef() as function] if other:
                return other, function
    return None


def helper_of(module: Module, body: Function, root: Path) -> tuple[Module, Function] | None:
    calls = [node for node in own_nodes(module, body) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        helper = callee(module, call, root)
        # Calling a generator does not run it.
        lazy = ast.Yield | ast.YieldFrom
        if helper and helper[1] is not body:
            if any(isinstance(node, lazy) for node in own_nodes(*helper)):
                continue
            return helper
    return None


def sites_in(path: Path, root: Path) -> Iterator[Site]:
    """Each loop body of a file, once, in source order."""
    module = load(path) if re.search(LOOP_NAMES.encode(), path.read_bytes()) else None
    if module is None:
        return
    calls = (node for node in module.parents if isinstance(node, ast.Call))
    arguments = filter(None, (body_argument(module, call) for call in calls))
    bodies = set(filter(None, map(module.function, arguments)))
    for body in sorted(bodies, key=lambda body: (body.lineno, body.col_offset)):
        yield Site(module, body, form_of(module, body), helper_of(module, body, root))


def sites(root: Path) -> Iterator[Site]:
    for path in sources(root):
        yield from sites_in(path, root)

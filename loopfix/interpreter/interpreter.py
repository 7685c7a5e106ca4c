"""The machine, with Python's semantics filled in."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from loopfix.facts.arguments import Arguments
from loopfix.facts.values import Module, Scope, Value
from loopfix.interpreter import calls, definitions, expressions, modules, statements
from loopfix.interpreter.machine import Flow, Machine


class Interpreter(Machine):
    def evaluate(self, node: cst.CSTNode) -> Value:
        return expressions.evaluate(self, node)

    def run(self, block: Sequence[cst.CSTNode]) -> Flow:
        return statements.run_all(self, block)

    def assign(self, target: cst.CSTNode, value: Value) -> None:
        statements.assign(self, target, value)

    def call(self, callee: Value, args: Arguments) -> Value:
        return calls.call(self, callee, args)

    def define(self, node: cst.FunctionDef | cst.ClassDef) -> Value:
        return definitions.define(self, node)

    def load(self, module: Module) -> Scope | None:
        return modules.load(self, module.file) if module.file else None

"""Lay a one-file program out as projects do. It means the same, so it must get the same report."""

from __future__ import annotations

import ast
import symtable
from textwrap import indent

_GUARD = '\nif __name__ == "__main__":\n'
_HEAD = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def layouts(source: str) -> dict[str, dict[str, str]]:
    """By name, the files of each. There are none if the definitions need the script's names."""
    body, lines = ast.parse(source).body, source.splitlines(keepends=True)
    count = max(index for index, each in enumerate(body, 1) if isinstance(each, _HEAD))
    cut = body[count - 1].end_lineno
    head, script = "".join(lines[:cut]), "".join(lines[cut:])
    names = [e for line in body[count:] for e in ast.walk(line) if isinstance(e, ast.Name)]
    table = symtable.symtable(head, "head", "exec")
    bound = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    if not names or bound & _globals(table) or "main" in source or "global " in source:
        return {}

    block = indent(script, "    ")
    main = f"\ndef main(*arguments):\n{block}"
    found = {
        "main": f"{head}{main}{_GUARD}    main()\n",
        "absl": f"{head}from absl import app\n{main}{_GUARD}    app.run(main)\n",
        "tf.app": f"{head}from tensorflow import app\n{main}{_GUARD}    app.run()\n",
        "click": f"{head}import click\n@click.command(){main}{_GUARD}    main()\n",
        "try": f"{head}try:\n{block}\nexcept KeyboardInterrupt:\n    pass\n",
    }
    files = {name: {"main.py": text} for name, text in found.items()}
    own = {each.get_name() for each in table.get_symbols() if each.is_assigned()}
    if used := ", ".join(sorted(own & {each.id for each in names})):
        imports = [ast.unparse(e) for e in body if isinstance(e, (ast.Import, ast.ImportFrom))]
        user = "\n".join([*imports, f"from parts import {used}", main, _GUARD, "    main()\n"])
        files["module"] = {"main.py": user, "parts.py": head}
        package = {"parts/__init__.py": "from .core import *\n", "parts/core.py": head}
        files["package"] = {"main.py": user, **package}
        library = {"train.py": user.partition(_GUARD)[0], "parts.py": head}
        files["launcher"] = {**library, "main.py": f"import train{_GUARD}    train.main()\n"}
    return files


def _globals(table: symtable.SymbolTable) -> set[str]:
    own = {each.get_name() for each in table.get_symbols() if each.is_global()}
    return own.union(*map(_globals, table.get_children()))

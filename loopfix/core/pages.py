"""The rules' pages."""

from __future__ import annotations

import os

from loopfix.core.catalog import RULES


def page(code: str) -> str:
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # An installed package holds the pages. In a checkout they lie beside it.
    for folder in (package, os.path.dirname(package)):
        path = os.path.join(folder, "rules", f"{code}.md")
        if os.path.isfile(path):
            with open(path, encoding="utf-8") as file:
                return file.read()
    rule = RULES[code]
    return f"# {code} {rule.name}\n\n{rule.summary}.\n"

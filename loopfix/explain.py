"""The rules' pages, found by code, by name or by the error that TensorFlow printed."""

from __future__ import annotations

import os
import re
from itertools import pairwise

from loopfix.catalog import RULES
from loopfix.errors import LoopfixError
from loopfix.selection import expand, matching

ERRORS = re.compile(r"^## What TensorFlow prints\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
FENCE = re.compile(r"^```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
# How much of a known error a paste must hold, or how much of a fragment must be in a known error.
ENOUGH = 0.6


def page(code: str) -> str:
    package = os.path.dirname(os.path.abspath(__file__))
    # An installed package holds the pages. In a checkout they lie beside it.
    for folder in (package, os.path.dirname(package)):
        path = os.path.join(folder, "rules", f"{code}.md")
        if os.path.isfile(path):
            with open(path, encoding="utf-8") as file:
                return file.read()
    rule = RULES[code]
    return f"# {code} {rule.name}\n\n{rule.summary}.\n"


def rule_list() -> str:
    width = max(len(rule.name) for rule in RULES.values())
    lines = []
    for rule in RULES.values():
        marks = ", ".join(["fix"] * rule.fixable + ["off by default"] * (not rule.default))
        summary = f"{rule.summary} ({marks})" if marks else rule.summary
        lines.append(f"{rule.code}  {rule.name:{width}}  {summary}\n")
    return "".join(lines)


def explain(query: str) -> str:
    query = query.strip()
    if codes := sorted(matching(query)):
        return "\n".join(map(page, codes))
    if codes := causes(query):
        heading = "".join(f"  {code} {RULES[code].name}: {RULES[code].summary}\n" for code in codes)
        return "\n".join([f"That error can come from:\n{heading}", *map(page, codes)])
    if len(query.split()) == 1:
        expand(query)  # raises, with the nearest rule
    raise LoopfixError("no rule is known to cause that error; see --list-rules")


def causes(error: str) -> list[str]:
    """The rules whose pages quote this error, whole or in part, the best match first."""
    scores = {
        code: max((_likeness(error, known) for known in known_errors(code)), default=0.0)
        for code in RULES
    }
    bar = max(ENOUGH, 0.85 * max(scores.values()))
    return sorted((code for code in RULES if scores[code] >= bar), key=lambda code: -scores[code])


def known_errors(code: str) -> list[str]:
    return [error for section in ERRORS.findall(page(code)) for error in FENCE.findall(section)]


def _likeness(error: str, known: str) -> float:
    """Compares pairs of neighbouring words, which line wrapping and other names leave alone."""
    words = _words(error)
    if len(words) == 1:
        # One word says enough only if it is an exception's name.
        return float(words[0].endswith("error") and words[0] in _words(known))
    ours = {pair for part in known.split("…") for pair in pairwise(_words(part))}
    whole = set(pairwise(words))
    # In a fragment, the user's own names would count against the match.
    unquoted = re.split(r"""(?<!\w)(?:'[^'\s]*'|"[^"\s]*")|\S*[/\d]\S*|…|\.\.\.""", error)
    fragment = {pair for part in unquoted for pair in pairwise(_words(part))}
    return max(len(ours & whole) / max(len(ours), 1), len(ours & fragment) / max(len(fragment), 1))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())

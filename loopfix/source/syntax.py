"""Turn Python of any version into code that libcst can safely parse, or say why not."""

from __future__ import annotations

import ast
import re
import symtable
from typing import NamedTuple

from loopfix.source.lexing import SourceFaultError, Splice, skeleton, spliced
from loopfix.source.limits import check_depth, check_length, check_tokens
from loopfix.source.python2 import mask_python2

_FORM_FEED = re.compile(r"(?<!\\\n)^[ \t\f]*(\f)(?=[ \t]*\S)|\f", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:[4-7][0-7][0-7]|.)", re.DOTALL)
_KNOWN_ESCAPES = frozenset("\n\\'\"abfnrtvx01234567")
_NUMBER_AT_KEYWORD = re.compile(
    r"\b(?:0[xX][\da-fA-F_]+(?![\da-fA-F_])|0[bBoO][\d_]+|\d[\d_]*\.?(?:[eE][-+]?[\d_]+)?[jJ]?)"
    r"(?=(?:and|else|for|if|in|is|not|or)\b)"
)
_DIGIT_AT_KEYWORD = re.compile(r"[0-9][\w.]{0,100}(?:and|else|i[fns]|not|or)\b")  # a quicker test


class Masked(NamedTuple):
    code: str
    is_python2: bool
    broken_cells: tuple[SourceFaultError, ...] = ()


def parseable(text: str) -> Masked:
    """`text`, offset for offset, as Python 3. Raises SourceFaultError."""
    check_length(text)
    if "\0" in text:
        raise SourceFaultError("the file is binary: it holds a null byte", text.index("\0"))
    bones = skeleton(text)
    check_tokens(bones)
    check_depth(bones)
    if "\f" in bones:
        text = spliced(text, map(_form_feed, _FORM_FEED.finditer(bones)))
    fault = _syntax_fault(text)
    if not fault:
        return Masked(text, False)
    masked = mask_python2(text, bones)
    if masked != text:
        check_depth(skeleton(masked))  # masks make operators of commas
        later = _syntax_fault(masked)
        if not later:
            return Masked(masked, True)
        fault = max(fault, later, key=lambda each: each.offset)
    if _is_newer_syntax(text):
        return Masked(text, False)
    raise fault


def _form_feed(match: re.Match[str]) -> Splice:
    # Python counts indentation from the last form feed, as from a line feed. libcst drops it.
    return match.start(), match.end(), ("\n" if match[1] else " ").rjust(len(match[0]))


def _syntax_fault(code: str) -> SourceFaultError | None:
    quiet = without_warnings(code)
    try:
        try:
            # The same parser as ast.parse, without the cost of making Python objects.
            symtable.symtable(quiet, "", "exec")
        except SyntaxError:
            # It also judges scopes, by rules that Python 2 and notebooks do not have.
            ast.parse(quiet, "")
    except TabError as error:
        reason = "the indentation mixes tabs and spaces, which Python 3 refuses"
        return SourceFaultError(reason, _offset(code, error))
    except SyntaxError as error:
        return SourceFaultError(error.msg, _offset(code, error))
    except (RecursionError, MemoryError):
        return SourceFaultError("the code is nested too deeply for Python's parser")
    except ValueError as error:
        return SourceFaultError(str(error))
    return None


def without_warnings(code: str) -> str:
    """Code that is as valid, without the odd escapes and the `1if` that the parser warns of.

    Filtering the warnings instead would change the filters for every thread of the process.
    """
    if "\\" not in code and not _DIGIT_AT_KEYWORD.search(code):
        return code
    bones = skeleton(code)
    numbers = _NUMBER_AT_KEYWORD.finditer(bones) if _DIGIT_AT_KEYWORD.search(bones) else ()
    splices = [(match.end(), match.end(), " ") for match in numbers]
    for match in _ESCAPE.finditer(code):
        start, escaped = match.start(), match[0][1:]
        if bones[start] == "$" and escaped not in _KNOWN_ESCAPES:
            quote = bones.rfind('"', 0, start) if escaped in "uUN" else None
            if quote is None or bones[quote - 1 : quote] in ("b", "B"):
                splices.append((start, start + 1, "/"))
    return spliced(code, sorted(splices))


def _offset(code: str, error: SyntaxError) -> int:
    *before, line = code.split("\n")[: max(error.lineno or 1, 1)]
    return sum(map(len, before)) + len(before) + min(max((error.offset or 1) - 1, 0), len(line))


def _is_newer_syntax(text: str) -> bool:
    import libcst

    try:
        libcst.parse_module(text)
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, RecursionError, ValueError):
        return False
    return True

"""Read Python 2 as Python 3. Syntax gets masks of the same length, which are never written out."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass

from loopfix.source.lexing import Splice, logical_lines, skeleton, spliced
from loopfix.source.limits import MAX_CHARACTERS

# Stands for the brackets, commas and spaces of a tuple parameter. Python takes it for a letter.
TUPLE_PARAMETER_MARK = "\u01c0"

_TOKEN = re.compile(
    r'[uUbBrRfF]{0,2}"\$*|(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?[jJ]?'
    r"|\w+|<>|==|\\\n|[^ \t\f]"
)
_OLD_NUMBER = re.compile(r"(?:0[xob])?[\da-f]+l|0+[1-7][0-7]*", re.IGNORECASE)
_NEW_RESERVED = ("async", "await", "nonlocal")
_KEYWORDS = {*keyword.kwlist, "print", "exec"} - {*_NEW_RESERVED, "None", "True", "False"}
_INDENT = re.compile(r"\f*([ \t]*)")
_TABBED = re.compile(r"^ *\t[ \t]*(?=\S)", re.MULTILINE)
_SPACED = re.compile(r"\n\t* ")
_ONLY_PYTHON3 = re.compile(r'\b[fF][rR]?"|->|:=|\basync\s+def\b')


@dataclass
class _Level:
    """A statement, or a bracket within one."""

    opener: str
    commas: str = ""  # the keyword whose commas Python 3 would not take here
    parameters: bool = False


def with_tabs_expanded(text: str) -> str:
    """If its blocks line up only when a tab is eight columns, the text indented with spaces."""
    if "\t" not in text or len(text) > MAX_CHARACTERS or not _SPACED.search(text):
        return text
    bones = skeleton(text)
    if not _needs_tab_width(bones) or _ONLY_PYTHON3.search(bones):
        return text
    indents = (m for m in _TABBED.finditer(text) if not m.start() or bones[m.start() - 1] == "\n")
    return spliced(text, ((*indent.span(), indent[0].expandtabs()) for indent in indents))


def _needs_tab_width(bones: str) -> bool:
    """Python 3's test: indents must compare alike with tabs of eight columns and of one."""
    blocks = [(0, 0)]
    for start, _ in logical_lines(bones):
        indent = match[1] if (match := _INDENT.match(bones, start)) else ""
        wide, narrow = len(indent.expandtabs()), len(indent)
        while wide < blocks[-1][0]:
            blocks.pop()
        if wide > blocks[-1][0] and narrow > blocks[-1][1]:
            blocks.append((wide, narrow))
        elif (wide, narrow) != blocks[-1]:
            return True
    return False


def mask_python2(text: str, bones: str) -> str:
    return spliced(text, _masks(text, bones))


def _masks(text: str, bones: str) -> Iterator[Splice]:
    tokens = [token for token in _TOKEN.finditer(bones) if token[0] != "\\\n"]
    words = [token[0] for token in tokens] + ["\n"]
    coroutines = re.search(r"\basync\s+def\b", bones)
    stack = [_Level("")]
    previous = "\n"
    masked_to = 0
    for index, token in enumerate(tokens):
        word, following, level = token[0], words[index + 1], stack[-1]
        start, end = token.span()
        if start < masked_to or (word == "\n" and level.opener):
            continue
        mask = ""
        if word in ("\n", ";") and not level.opener:
            stack = [_Level("")]
        elif word == "(" and level.parameters and previous in ("(", ",", "lambda"):
            end = masked_to = _closing(bones, start)
            mask = re.sub(r"\W", TUPLE_PARAMETER_MARK, bones[start:end])
            if previous == "lambda" and tokens[index - 1].end() == start:
                mask = " " + mask[1:]
            word = ")"
        elif word in ("(", "[", "{"):
            stack.append(_Level(word, parameters=word == "(" and words[index - 2] == "def"))
        elif word in (")", "]", "}"):
            if level.opener:
                stack.pop()
        elif word == "`":
            if level.opener == "`" and _ends_operand(previous):
                stack.pop()
                mask = word = "]"
            else:
                stack.append(_Level(word))
                mask = "["
        elif word == "lambda":
            level.parameters = True
        elif word == ":":
            level.parameters, level.commas = False, ""
        elif word in ("raise", "except"):
            level.commas = word
        elif word in ("for", "in") and level.opener == "[":
            # [x for x in 1, 2]
            level.commas = "for" if word == "for" else level.commas and "in"
        elif word == ",":
            if level.commas in ("raise", "except", "in") and not level.parameters:
                mask = " " if following == "]" else "|"
        elif word in ("print", "exec"):
            if previous in ("\n", ";", ":") and not level.opener and _starts_operand(following):
                if text[end] in " \t":
                    mask, end = word + ",", end + 1
                else:
                    mask = ",".rjust(len(word), "_")
        elif word in _NEW_RESERVED:
            is_statement = word == "nonlocal" and previous == "\n" and following.isidentifier()
            if not is_statement and not coroutines:
                mask = word[:-1] + "_"
        elif word in ("True", "False") and (following == "=" or previous == "."):
            mask = word[:-1] + "_"
        elif word == "<>":
            mask = "!="
        elif '"' in word:
            mask = _string(text[start:end], word.index('"'))
        elif word[0].isdigit() and _OLD_NUMBER.fullmatch(word):
            # An unbound name: the analysis must never take it for another number.
            mask = "_" + (word[:-1] if word[-1] in "lL" else word[1:])
        if mask:
            yield start, end, mask
        previous = word


def _closing(bones: str, start: int) -> int:
    depth = 0
    for end in range(start, len(bones)):
        depth += (bones[end] == "(") - (bones[end] == ")")
        if not depth:
            return end + 1
    return len(bones)


def _starts_operand(word: str) -> bool:
    # Not "(" or ">>": Python 3 already parses `print (a), b` and `print >>log, a`.
    return word[-1].isalnum() or word[-1] in '_"$[{`~' or word[0].isdigit()


def _ends_operand(word: str) -> bool:
    return word not in _KEYWORDS and (word[0].isalnum() or word[-1] in '_"$)]}')


def _string(literal: str, prefix_length: int) -> str:
    # In Python 2, b"" is a plain string: it may hold any character, and join one with no prefix.
    prefix, rest = literal[:prefix_length].lower(), literal[prefix_length:]
    if prefix in ("ur", "br"):
        # The spare character goes inside, so that the literal still covers its whole span.
        quotes = 3 if rest.startswith(rest[0] * 3) else 1
        return f"r{rest[:quotes]} {rest[quotes:]}"
    if prefix in ("", "b"):
        # Only unicode strings had these escapes, so "C:\Users" was fine.
        rest = re.sub(r"\\(\\)|\\(?=[uUN])", lambda match: match[0] if match[1] else "/", rest)
        return "u" * prefix_length + rest
    return ""

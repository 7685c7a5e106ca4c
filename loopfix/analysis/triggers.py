"""Tell from text alone which files and definitions are worth tracing. Never imports libcst."""

from __future__ import annotations

import re
from functools import lru_cache

from loopfix.analysis import api
from loopfix.analysis.imports import Resolver
from loopfix.model import Options
from loopfix.source.outline import WORD, Item, Outline, outline_of
from loopfix.source.workspace import Workspace

LOOP_WORDS = frozenset(name.rpartition(".")[2] for name in api.LOOPS) | {"while_loop_v2"}
FRAME_WORDS = LOOP_WORDS | {name.rpartition(".")[2] for name in api.BRANCHES}
_GRAPH_WORDS = frozenset(["function", "switch", "merge"])
_ESTIMATOR_WORDS = frozenset(["Estimator", "EstimatorSpec"])
_LIBRARY_NEEDLES = ("tensorflow", "tf.", "keras")
_IMPORT_DEPTH = 3

# These are everyday words too, so they count only as an attribute, or imported from a library.
_AMBIGUOUS = (FRAME_WORDS | _GRAPH_WORDS) - {word for word in LOOP_WORDS if "_" in word}
_DISTINCT = (LOOP_WORDS - _AMBIGUOUS) | _ESTIMATOR_WORDS
_ATTRIBUTE = re.compile(rf"\.(?:{'|'.join(sorted(_AMBIGUOUS))})\b(?!\.)")
_LOOP_ATTRIBUTE = re.compile(rf"\.(?:{'|'.join(sorted(_AMBIGUOUS & LOOP_WORDS))})\(")
_PYTHON_LOOP = re.compile(r"\b(?:for|while)\b")
_KERAS_METHOD = re.compile(r"def (?:call|train_step|test_step|predict_step)\(")
_KERAS_DRIVER = re.compile(r"\.(?:fit|predict|evaluate|train_on_batch)\(")
_BOUND_AT_START = re.compile(r"^\s*([\w, ]+?)\s*=(?!=)", re.MULTILINE)


def needs_check(path: str, workspace: Workspace, options: Options) -> bool:
    resolver = Resolver(workspace, options.source_roots)
    text = resolver.rough_text(path)
    if any(needle in text for needle in _LIBRARY_NEEDLES) and _may_trigger(text):
        return True
    return bool(imported_loop_names(path, resolver, text))


def _may_trigger(text: str) -> bool:
    if is_trigger(text) or runs_session(text) or (_KERAS_METHOD.search(text) and drives_keras(text)):
        return True
    return any(
        "*" in names or not _AMBIGUOUS.isdisjoint(WORD.findall(names))
        for names in re.findall(r"from tensorflow\S* import (\([^)]*|.*)", text)
    )


def is_trigger(text: str) -> bool:
    """Whether code may open a frame, trace a function or run a session in a loop."""
    if any(word in text for word in _DISTINCT) or _ATTRIBUTE.search(text) or ".map(" in text:
        return True
    if _KERAS_METHOD.search(text) and "tf." in text and _PYTHON_LOOP.search(text):
        return True
    return runs_session(text) and has_python_loop(text)


def has_python_loop(text: str) -> bool:
    return bool(_PYTHON_LOOP.search(text))


def runs_session(text: str) -> bool:
    return ".eval(" in text or (".run(" in text and "sess" in text.lower()) or ".run()" in text


def drives_keras(text: str) -> bool:
    return bool(_KERAS_DRIVER.search(text))


def _opens_loop(text: str) -> bool:
    return (
        any(word in text for word in LOOP_WORDS - _AMBIGUOUS)
        or "tf.function" in text
        or bool(_LOOP_ATTRIBUTE.search(text))
        or "sess.run(" in text
        or "session.run(" in text
    )


def imported_loop_names(path: str, resolver: Resolver, text: str) -> set[str]:
    """The words of `text` that name a loop-holding definition of an imported project module."""
    names: set[str] = set()
    seen = {path}
    layer = [path]
    for _ in range(_IMPORT_DEPTH):
        found = (file for importer in layer for file in resolver.imported_files(importer))
        layer = [file for file in dict.fromkeys(found) if file not in seen]
        seen.update(layer)
        for file in layer:
            names |= _loop_names(resolver.rough_text(file))
        # Packages pass names on; an ordinary module is not followed further.
        layer = [file for file in layer if file.endswith("__init__.py")]
    return names.intersection(WORD.findall(text)) if names else names


@lru_cache(maxsize=256)
def _loop_names(text: str) -> frozenset[str]:
    if not _opens_loop(text):
        return frozenset()
    outline = outline_of(text)
    holders = {item.name for item in outline.items if _opens_loop(outline.text(item))} - {""}
    callers = {
        item.name for item in outline.items if not holders.isdisjoint(item_words(outline, item))
    }
    return frozenset(holders | callers) - {""}


def item_words(outline: Outline, item: Item) -> set[str]:
    return set(WORD.findall(outline.text(item)))


def alias_words(outline: Outline) -> set[str]:
    """The names under which a file imports or rebinds something that triggers."""
    triggering = FRAME_WORDS | _GRAPH_WORDS
    names = set()
    for imported in outline.imports:
        if imported.module.startswith(("tensorflow", "keras", "tf_keras")):
            if imported.member == "*":
                names |= triggering
            elif imported.member in triggering:
                names.add(imported.bound_name)
    for item in outline.items:
        if item.kind == "other" and is_trigger(text := outline.text(item)):
            names.update(WORD.findall(" ".join(_BOUND_AT_START.findall(text))))
    return names - {"_"}

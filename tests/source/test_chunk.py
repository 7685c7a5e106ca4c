"""Chunks find their nodes in the original text, whatever libcst's printer loses."""

import argparse
import ast
import inspect

import libcst as cst
import pytest
from libcst.metadata import ByteSpanPositionProvider, MetadataWrapper

from loopfix.source import nodes
from loopfix.source.chunk import Chunk
from loopfix.source.document import Source
from loopfix.source.outline import Outline
from loopfix.source.spans import printed_with_spans


def test_spans_agree_with_libcst():
    text = inspect.getsource(argparse).encode("ascii", "ignore").decode()
    module = cst.parse_module(text)
    theirs = MetadataWrapper(module, unsafe_skip_copy=True).resolve(ByteSpanPositionProvider)
    printed, ours = printed_with_spans(module)
    assert printed == text
    wanted = (cst.BaseExpression, cst.BaseSmallStatement, cst.BaseCompoundStatement, cst.Arg)
    compared = [node for node in nodes.walk(module) if isinstance(node, wanted)]
    assert len(compared) > 5000
    for node in compared:
        assert ours[node] == (theirs[node].start, theirs[node].start + theirs[node].length)


@pytest.mark.parametrize(
    "before",
    ["try:\n    pass\nexcept E :\n    pass\n", "\f\n", "x = 'é'  # é\n", "x = 1 + \\\n  2\n"],
)
def test_a_node_is_found_after_what_the_printer_changes(before):
    text = before + "value = call( 1,  'a b' )\n\n\n"
    chunk = Chunk(Source("a.py", text.encode()), 0, len(text))
    assert chunk.text(chunk.statements[-1].value) == "call( 1,  'a b' )"


def test_the_outline_agrees_with_ast():
    text = inspect.getsource(argparse)
    outline, tree = Outline(text), ast.parse(text)
    assert len(outline.items) == len(tree.body)
    for item, node in zip(outline.items, tree.body, strict=True):
        assert item.name == getattr(node, "name", "")
        if item.kind == "class":
            assert [m.name for m in outline.members(item)] == [
                getattr(n, "name", "") for n in node.body
            ]

import json
import random

import pytest

from loopfix.core.findings import Edit
from loopfix.source.document import Source, UnreadableSourceError
from loopfix.source.workspace import Workspace

LAYOUTS = {
    "jupyter": lambda book: json.dumps(book, indent=1, ensure_ascii=False) + "\n",
    "escaped": lambda book: json.dumps(book, indent=2),
    "compact": lambda book: json.dumps(book, separators=(",", ":")),
    "windows": lambda book: "\ufeff" + json.dumps(book, indent="\t").replace("\n", "\r\n"),
}


def notebook(*cells, split=True, language="python"):
    outputs = [{"source": ["a = 1\n"], "text": 'é "cells" ]}'}]
    code = [
        {
            "cell_type": "code",
            "outputs": outputs,
            "source": cell.splitlines(True) if split else cell,
        }
        for cell in cells
    ]
    return {
        "metadata": {"kernelspec": {"language": language}},
        "cells": [{"cell_type": "markdown", "source": ["a = 1"]}, *code],
    }


def read(book, layout="jupyter"):
    return Source("a.ipynb", LAYOUTS[layout](book).encode())


def test_text_joins_code_cells_and_places_name_them():
    source = read(notebook("a = 1\r\nb = 2", "", "c = 3\nd = 4\n"))
    assert source.is_notebook
    assert source.text == "a = 1\nb = 2\nc = 3\nd = 4\n"
    start = source.text.index("4")
    assert source.place(start, start + 1)[3:] == (2, 5, 2, 6, 4)


def test_other_kernel_has_no_text():
    source = read(notebook("a <- 1", language="R"))
    assert (source.text, source.code, source.place(0, 0).cell) == ("", "", None)


@pytest.mark.parametrize("data", [b"", b"{", b"[]", b'{"cells": [1]}', b"[" * 50_000, b"\xff"])
def test_file_that_is_no_notebook(data):
    with pytest.raises(UnreadableSourceError, match=r"JSON|not a notebook|not valid utf-8"):
        Source("a.ipynb", data)


@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("start", "end", "text", "cells"),
    [
        (0, 0, "z\n", ("z\n'é😀'\nb", "c", "d\r\ne\r\n")),
        (3, 3, 'ü"\n', ("'é😀ü\"\n'\nb", "c", "d\r\ne\r\n")),
        (5, 7, "", ("'é😀'", "c", "d\r\ne\r\n")),
        (7, 7, "z\n", ("'é😀'\nb", "z\nc", "d\r\ne\r\n")),
        (8, 8, "\nz", ("'é😀'\nb", "c\nz", "d\r\ne\r\n")),
        (11, 11, "z\n", ("'é😀'\nb", "c", "d\r\nz\r\ne\r\n")),
        (13, 13, "z\n", ("'é😀'\nb", "c", "d\r\ne\r\nz\r\n")),
    ],
)
def test_edit_gives_what_the_notebooks_writer_would(start, end, text, cells, layout, split):
    source = read(notebook("'é😀'\nb", "c", "d\r\ne\r\n", split=split), layout)
    expected = read(notebook(*cells, split=split), layout)
    assert source.edited([Edit("", start, end, text)]).data == expected.data


def test_edit_keeps_unusual_escapes_and_splits():
    data = rb'{"cells":[{"source":["a \u003c" , "", " b\/c\n","X"],"cell_type":"code"}]}'
    source = Source("a.ipynb", data)
    start = source.text.index("X")
    assert source.edited([Edit("", start, start + 1, "y")]).data == data.replace(b"X", b"y")


def test_any_edit_within_a_cell_reads_back():
    chance = random.Random(0)
    for _ in range(500):
        cell = "".join(chance.choices(["a", "\n", "\r\n", "😀", '"', "\\"], k=chance.randint(1, 6)))
        source = read(notebook(cell, split=chance.random() < 0.5), chance.choice([*LAYOUTS]))
        start, end = sorted(chance.choices(range(len(source.text) + 1), k=2))
        new = chance.choice(["\n", "z\n", "\nz\n", "z\n\n"])
        expected = source.text[:start] + new + source.text[end:]
        assert source.edited([Edit("", start, end, new)]).text == expected


@pytest.mark.parametrize(
    ("edit", "reason"), [(Edit("", 0, 3, ""), "cross"), (Edit("", 2, 2, "c\n"), "must stay first")]
)
def test_harmful_edit_is_refused(edit, reason):
    with pytest.raises(UnreadableSourceError, match=reason):
        read(notebook("a", "%%time\nb")).edited([edit])


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("%ls\ntf.a", "___\ntf.a"),
        ("if tf:\n  !echo it's (\ntf.a", "if tf:\n  ____________\ntf.a"),
        (" !ls\ntf.a", "___\ntf.a"),
        ("\n  if a:\n    b\n  c", "\nif a:\n  b\nc"),
        ("\tif a:\n\t\tb", "if a:\n\tb"),
        ("  # why\nif a:\n  b", "  # why\nif a:\n  b"),
        ("%%time\n  a\n  b", "______\na\nb"),
        (" %%time\na", "______\na"),
        (">>> if a:\n...     b\n...\n>>> c", "if a:\n    b\n\nc"),
        ("# why\n    >>> a = 1\n    >>> %ls", "# why\na = 1\n___"),
        ("In [12]: if a:\n    ...:     b", "if a:\n    b"),
        ("'''\n>>> a\n... b\n'''\n...", "'''\n>>> a\n... b\n'''\n..."),
        ("if a:\n\tb\n        c", "if a:\n        b\n        c"),
        ("/print a\n,print b c", "________\n__________"),
        ("load_ext autoreload", "___________________"),
        ("history -= 1", "history -= 1"),
        ("!a \\\n  b\ntf.a", "(_  \n  )\ntf.a"),
        ("a, b = !ls\ntf.a", "a, b = ___\ntf.a"),
        ("tf.a?\n??tf.b\ntf.c  # why?", "_____\n______\ntf.c  # why?"),
        ("%%bash\n  tf (", "______\n______"),
        ("%%time\ntf.a", "______\ntf.a"),
        ("#@title a\n%%bash\ntf (", "_________\n______\n____"),
        ("#@title a\n%%time\ntf.a", "#@title a\n______\ntf.a"),
        ("%time a = tf.b", "_____;a = tf.b"),
        ("a = %time tf.b", "a =       tf.b"),
        ("%time for a in tf: b", "____________________"),
        ("pip install tensorflow", "______________________"),
        ("a = (tf\n  % b\n  != c)", "a = (tf\n  % b\n  != c)"),
        ("tf = '''\n!a\n'''", "tf = '''\n!a\n'''"),
        ("await tf.a", "await tf.a"),
        ("%ls\nprint tf.a", "___\nprint,tf.a"),
    ],
)
def test_cell_is_masked(cell, code):
    source = read(notebook(cell, "z"))
    assert (source.code, source.broken_cells) == (code + "\nz\n", [])


def test_each_broken_cell_is_hidden_and_has_a_place():
    source = read(notebook("a", "b\n>>> c = = 1  # why", "d", "some (notes"))
    assert source.code == "a\n_\n_________# why\nd\n___________\n"
    places = [error.place for error in source.broken_cells]
    assert [(place.cell, place.line, place.column) for place in places] == [(3, 2, 9), (5, 1, 6)]


def test_edit_that_breaks_a_cell_is_refused():
    workspace = Workspace({"a.ipynb": read(notebook("a", "b (")).data})
    assert workspace.edited([Edit("a.ipynb", 0, 1, "c")]).source("a.ipynb").text == "c\nb (\n"
    with pytest.raises(UnreadableSourceError, match="never closed"):
        workspace.edited([Edit("a.ipynb", 0, 1, "(")])


@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_place_is_found_in_the_json(layout, split):
    source = read(notebook("a = 1", '  b = "é😀"\r\n  c = wanted', split=split), layout)
    start = source.text.index("wanted")
    line, column, end_line, end_column = source.stored_region(source.place(start, start + 6))
    lines = source.data.decode("utf-8-sig").split("\n")
    assert (lines[line - 1][column - 1 : end_column - 1], end_line) == ("wanted", line)


def test_limits_hold_in_notebooks():
    (error,) = read(notebook("a" + "+a" * 10_000)).broken_cells
    assert "chained operations" in error.reason
    with pytest.raises(UnreadableSourceError, match="10,000 cells"):
        read(notebook(*["a"] * 10_000), "compact")

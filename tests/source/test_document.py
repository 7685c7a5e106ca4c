import codecs
import pickle
import subprocess
import sys

import pytest

from loopfix.core.findings import Edit
from loopfix.source.document import Source, UnreadableSourceError


def replaced(data, old, new):
    source = Source("a.py", data)
    start = source.text.index(old)
    return source.edited([Edit("a.py", start, start + len(old), new)]).data


def test_text_has_no_bom_and_bare_line_feeds():
    assert Source("a.py", codecs.BOM_UTF8 + b"a\r\nb\rc\nd").text == "a\nb\nc\nd"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nX\r\nb\r\n", b"a\r\ny\r\nz\r\nb\r\n"),
        (b"a\rX\rb\r", b"a\ry\rz\rb\r"),
        (b"a\nX\r\nb\n", b"a\ny\r\nz\r\nb\n"),
        (b"a\r\nX\nb\r\n", b"a\r\ny\nz\nb\r\n"),
        (b"a\r\nX", b"a\r\ny\r\nz"),
        (b"X", b"y\nz"),
        (b"\xef\xbb\xbfX\n\n\n", b"\xef\xbb\xbfy\nz\n\n\n"),
        (b"\x0c\nX\n", b"\x0c\ny\nz\n"),
    ],
)
def test_new_lines_end_like_those_around_them(before, after):
    assert replaced(before, "X", "y\nz") == after


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("utf-8", "é😀"), ("latin-1", "é"), ("gbk", "变量"), ("iso2022_jp", "数")],
)
def test_edit_keeps_the_encoding(encoding, word):
    text = f"# coding: {encoding} {word}\r\na = '{word}'; X  # {word}\r\n"
    assert replaced(text.encode(encoding), "X", word) == text.replace("X", word).encode(encoding)


def test_character_with_two_codes_keeps_its_own():
    data = b"# coding: cp932\n# \x87\x90\nX\n"
    assert data.decode("cp932").encode("cp932") != data
    assert replaced(data, "X", "y") == data.replace(b"X", b"y")


def test_several_edits_apply_in_order():
    edits = [Edit("", 4, 6, ""), Edit("", 2, 2, "1\n"), Edit("", 2, 2, "2\n")]
    assert Source("a.py", b"a\r\nb\r\nc\r\nd").edited(edits).data == b"a\r\n1\r\n2\r\nb\r\nd"


def test_text_that_the_encoding_lacks_is_refused():
    with pytest.raises(UnreadableSourceError, match="cannot be written in iso-8859-1"):
        replaced(b"# coding: latin-1\nX\n", "X", "变")


def test_edit_that_displaces_the_coding_line_is_refused():
    with pytest.raises(UnreadableSourceError, match="how the rest of the file is decoded"):
        replaced(b"# coding: latin-1\na = '\xc3\xa9'\n", "#", "import b\n#")


@pytest.mark.parametrize(
    ("data", "reason", "line", "column"),
    [
        (b"a\r\nb = '\xe9'\r\n", "byte 0xe9 is not valid utf-8", 2, 6),
        (b"# coding: nope\n", "unknown encoding", 1, 1),
        (b"# coding: hex\n", "not a text encoding", 1, 1),
        ("a = 1\n".encode("utf-16"), "byte 0xff", 1, 1),
    ],
)
def test_undecodable_file(data, reason, line, column):
    with pytest.raises(UnreadableSourceError, match=reason) as caught:
        Source("a.py", data)
    assert (caught.value.place.line, caught.value.place.column) == (line, column)
    assert pickle.loads(pickle.dumps(caught.value)).place == caught.value.place


def test_place_counts_characters():
    source = Source("a.py", "a\r\n'é\f' + bc\r\n".encode())
    start = source.text.index("bc")
    assert source.place(start, start + 3)[3:] == (2, 8, 3, 1, None)


def test_ordinary_code_does_not_load_libcst():
    script = (
        "import sys; from loopfix.source.document import Source;"
        "Source('a.py', b'a = 1').code, Source('a.py', b'print 1').code;"
        "sys.exit('libcst' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

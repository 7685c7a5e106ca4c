import ast
import sys
import warnings

import libcst
import pytest

from loopfix.source.document import TUPLE_PARAMETER_MARK, Source, UnreadableSourceError
from loopfix.source.lexing import skeleton


def read(text):
    return Source("a.py", text.encode())


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("print x, y,", "print,x, y,"),
        ("if a: print 'b'; print [c for c in d]", "if a: print,'b'; print,[c for c in d]"),
        ('print"a"', '____,"a"'),
        ("print \\\n  a", "print,\\\n  a"),
        ("print >>log, a\nprint\nprint (a), 1L", "print >>log, a\nprint\nprint (a), _1"),
        ("exec a in b, c", "exec,a in b, c"),
        ("raise E, f(a, b), c", "raise E| f(a, b)| c"),
        ("a <> b", "a != b"),
        ("a = 0777, 00, 010.5, 1e-05, 0xFFL, 10l", "a = _777, 00, 010.5, 1e-05, _0xFF, _10"),
        ("print `a`, `f(`b`)`, `1 + `c``", "print,[a], [f([b])], [1 + [c]]"),
        ("a = ur'b', UR'''c'''", "a = r' b', r''' c'''"),
        (r"a = 'C:\Users\\u'", r"a = 'C:/Users\\u'"),
        ("a = b'é' 'c'", "a = u'é' 'c'"),
        ("def f(a, (b, (c, d))=(1, 2)): g((a, b))", "def f(a, |b|||c||d||=(1, 2)): g((a, b))"),
        ("f(lambda (a, b): (a, b), (c, d))", "f(lambda |a||b|: (a, b), (c, d))"),
        ("lambda(a, b): a", "lambda a||b|: a"),
        ("f(async=True); await = nonlocal", "f(asyn_=True); awai_ = nonloca_"),
        ("True = rpc.False", "Tru_ = rpc.Fals_"),
        ("[a for a, b in c, d]", "[a for a, b in c| d]"),
        ("print 'a <> `b` 01'  # print 1L", "print,'a <> `b` 01'  # print 1L"),
        pytest.param(
            "try: a\nexcept (A, B), e: b, c",
            "try: a\nexcept (A, B)| e: b, c",
            marks=pytest.mark.skipif(sys.version_info >= (3, 14), reason="parses as a tuple"),
        ),
    ],
)
def test_python2_is_masked(text, code):
    source = read(text)
    assert source.is_python2
    assert source.code.replace(TUPLE_PARAMETER_MARK, "|") == code
    assert libcst.parse_module(source.code).code == source.code


@pytest.mark.parametrize(
    "text",
    [
        "",
        "print('a', end='')\n",
        "def f():\n    from os import *\n",
        "a = '\\d'; b = 1if a else 2\n",
        "a = b'\\u', rb'\\N', '\\777', '\\8', f'\\{b}', '\\N{EM DASH}'\n",
        "[1for a in (1.if 0b1or b else 2e3in c)]\n",
        "if a:\n\tb\nif c:\n    d = '''\n\te'''\n",
        "type A[T] = list[T]\n",
        "def f[T = int](a: T): return f'{a['(']:#x}'\n",
    ],
)
def test_python3_of_any_version_is_left_alone(text):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        assert read(text).code == text
    assert not seen
    assert not read(text).is_python2


@pytest.mark.parametrize(
    "text",
    [
        "a\n\f\nb\n",
        "\fdef f():\n\f  a\n  b\n  \f  c\n\fd\n",
        "a = 1 + \\\n\f2\nb =\f'''\n\fc'''\n",
    ],
)
def test_form_feeds_keep_meaning_and_offsets(text):
    code = read(text).code
    assert len(code) == len(text)
    assert ast.dump(ast.parse(code)) == ast.dump(ast.parse(text))
    assert libcst.parse_module(code).code == code


@pytest.mark.parametrize(
    ("text", "reason", "line"),
    [
        ("a = 1\nb = (\n", "never closed", 2),
        ("print a\nb = = 1\n", "invalid syntax", 2),
        ("a = 1\nb = 'c\n", "unterminated", 2),
        ("a\n\0", "binary", 2),
        ("if a:\n\tf'{b}'\n        c\n", "mixes tabs and spaces", 3),
        ("if a:\n\tb\n    c\n", "unindent", 3),
    ],
)
def test_broken_code_has_a_reason_and_a_place(text, reason, line):
    with pytest.raises(UnreadableSourceError, match=reason) as caught:
        _ = read(text).code
    assert caught.value.place.line == line


@pytest.mark.parametrize(
    ("text", "bones"),
    [
        ("a('#') # (", 'a("$$)    '),
        ("'''a\n'b''' + r'\\''", '"$$$$$$$$$ + r"$$$'),
        ("f'{{a}} {b['#'] + c:#>{d}}' + e", 'f"$$$$$${b["$$] + c:$${d}}$ + e'),
        ("a if'{b}'else c", 'a if"$$$$else c'),
    ],
)
def test_skeleton_keeps_only_code(text, bones):
    assert skeleton(text) == bones


def test_tabs_are_eight_columns_where_python2_needs_them_to_be():
    source = read('if a:\n    if b:\n\tc = """\n\td"""\n  \te = f\n')
    assert source.is_python2
    assert source.code == 'if a:\n    if b:\n        c = """\n\td"""\n        e = f\n'
    start = source.text.rindex("f")
    assert source.place(start, start + 1)[3:7] == (5, 8, 5, 9)

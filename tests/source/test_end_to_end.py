"""The command on each form of file: the fix is the same, and every other byte stays."""

import json
import os
import resource
import subprocess
import sys

import pytest

HEAD = """\
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()


def build(x):
"""
BEFORE = f"""{HEAD}\
    def step(i, total):
        bias = tf.Variable(tf.constant(0.5), name="bias")
        return i + 1, total + bias

    return tf.while_loop(lambda i, total: i < 3, step, [0, x])
"""
AFTER = f"""{HEAD}\
    bias = tf.Variable(tf.constant(0.5), name="bias")

    def step(i, total):
        return i + 1, total + bias

    return tf.while_loop(lambda i, total: i < 3, step, [0, x])
"""
PYTHON2 = """\
def old((a, b), mode=0777):
    try:
        print "value", `a`, ur"\\d", 10L
        exec "pass" in {}
    except ValueError, error:
        raise TypeError, error
    print >>log, a <> b
"""
RETURN = "        return i + 1"


def notebook(text, split=True, margin=lambda line: "", **layout):
    head, rest = text.split("def build")
    cells = ["%matplotlib inline\n!echo it's é", head, "%%bash\nls (", "def build" + rest.rstrip()]
    cells[-1] = "".join(margin(line) + line for line in cells[-1].splitlines(True))
    book = {
        "cells": [
            {
                "cell_type": "code",
                "outputs": [{"output_type": "stream", "text": BEFORE.splitlines(True)}],
                "source": cell.splitlines(True) if split else cell,
            }
            for cell in cells
        ],
        "nbformat": 4,
    }
    return json.dumps(book, **layout)


def prompt(line):
    return "" if line.isspace() else "... " if line[0] == " " else ">>> "


def encoded(encoding, word):
    return lambda text: f"# coding: {encoding}\n{text}".replace('"bias"', f'"{word}"').encode(
        encoding
    )


FORMS = {
    "plain.py": lambda text: text,
    "crlf.py": lambda text: text.replace("\n", "\r\n"),
    "cr.py": lambda text: text.replace("\n", "\r"),
    "mixed_ends.py": lambda text: text.replace("\n", "\r\n", 3) + "a = 1\r\n",
    "bom.py": lambda text: "\ufeff" + text,
    "latin1.py": encoded("latin-1", "é"),
    "gbk.py": encoded("gbk", "变量"),
    "tabs.py": lambda text: text.replace("    ", "\t"),
    "two_spaces.py": lambda text: text.replace("    ", "  "),
    "no_final_newline.py": lambda text: text.rstrip(),
    "trailing_blank_lines.py": lambda text: text + "\n  \n\n",
    "form_feed_line.py": lambda text: text.replace("\ndef build", "\f\ndef build"),
    "form_feed_indent.py": lambda text: text.replace("def build", "\fdef build").replace(
        RETURN, "\f" + RETURN
    ),
    "except_space.py": lambda text: text.replace(
        "(x):\n", "(x):\n    try:\n        x = +x\n    except TypeError :\n        raise\n\n"
    ),
    "backslash.py": lambda text: text.replace("total + bias", "total + \\\n  bias"),
    "multiline_string.py": lambda text: text.replace('"bias"', '"""bi\\\n        as\n  """'),
    "newer_syntax.py": lambda text: text.replace("build(x):\n", "build[T](x):\n").replace(
        "[0, x])", '[0, x], name=f"{"("}")'
    ),
    "python2.py": lambda text: text + PYTHON2,
    "python2_in_the_loop.py": lambda text: text.replace(RETURN, "        print `i`, 01\n" + RETURN),
    "python2_tuple_parameter.py": lambda text: text.replace("build(x)", "build((x, y))"),
    "python2_mixed_tabs.py": lambda text: text.replace(" " * 8, "\t") + PYTHON2,
    "python2_one_tab.py": lambda text: text.replace(RETURN, "\t" + RETURN.lstrip()),
    "python2_mixed_tabs_crlf.py": lambda text: text.replace(" " * 8, "\t").replace("\n", "\r\n"),
    "indented.ipynb": lambda text: notebook(text, margin=lambda line: "  " * bool(line.strip())),
    "prompts.ipynb": lambda text: notebook(text, margin=prompt),
    "UPPER.IPYNB": notebook,
    "jupyter.ipynb": lambda text: notebook(text, indent=1, ensure_ascii=False) + "\n",
    "one_line.ipynb": lambda text: notebook(text, separators=(",", ":")),
    "string_sources.ipynb": lambda text: notebook(text, split=False, indent=2),
    "crlf.ipynb": lambda text: notebook(text, indent=1).replace("\n", "\r\n"),
    "cell_magic.ipynb": lambda text: notebook(text).replace('["def b', '["%%time\\n", "def b'),
    "python2.ipynb": lambda text: notebook(text + PYTHON2, indent=1),
}


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def loopfix(*arguments, **options):
    command = [sys.executable, "-m", "loopfix", "--no-cache", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert "Traceback" not in result.stderr
    return result


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.py").write_text(BEFORE)
    return tmp_path / "a.py"


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for name, form in FORMS.items():
        (folder / name).write_bytes(as_bytes(form(BEFORE)))
    loopfix("--apply", folder)
    return folder


@pytest.mark.parametrize("name", FORMS)
def test_only_the_fix_changes(fixed, name):
    assert (fixed / name).read_bytes() == as_bytes(FORMS[name](AFTER))


def test_fixed_files_are_clean(fixed):
    result = loopfix("--format", "concise", fixed)
    assert (result.returncode, result.stdout) == (0, "")


def test_edit_after_non_ascii_text_on_its_line(file):
    line = 'bias = tf.get_variable("é😀", initializer=tf.constant(0.5))  # ü'
    before = BEFORE.replace('bias = tf.Variable(tf.constant(0.5), name="bias")', line)
    file.write_bytes(before.encode())
    assert loopfix("--apply", file).returncode == 0
    aligned = " " * len("        bias = tf.get_variable(")
    fix = f"shape=[], dtype=tf.float32,\n{aligned}initializer=tf.constant_initializer(0.5)"
    assert file.read_bytes() == before.replace("initializer=tf.constant(0.5)", fix).encode()


def test_notebook_places_give_the_cell(tmp_path):
    (tmp_path / "a.ipynb").write_text(notebook(BEFORE))
    (finding,) = json.loads(loopfix("--format", "json", tmp_path).stdout)
    assert (finding["code"], finding["cell"], finding["line"]) == ("LF002", 4, 3)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_mode_and_links_survive_and_the_file_is_fixed_once(file, link):
    file.chmod(0o755)
    link(file, other := file.with_name("b.py"))
    assert loopfix("--apply", other, file).returncode == 0
    assert file.read_text() == AFTER
    assert other.samefile(file)
    assert file.stat().st_mode & 0o777 == 0o755


def test_read_only_file_is_refused_and_the_rest_are_fixed(file):
    (locked := file.with_name("b.py")).write_text(BEFORE)
    locked.chmod(0o444)
    result = loopfix("--apply", file.parent)
    assert result.returncode == 2
    assert "b.py" in result.stderr
    assert (file.read_text(), locked.read_text()) == (AFTER, BEFORE)


def test_failed_write_leaves_the_source_whole(file):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    # Python would otherwise cache bytecode cut short by the same limit.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    result = loopfix("--apply", file, preexec_fn=limit, env=environment)
    assert result.returncode == 2
    assert "File too large" in result.stderr
    assert [path.read_text() for path in file.parent.iterdir()] == [BEFORE]


def test_unreadable_files_get_lf900_and_the_rest_are_fixed(file):
    bad = {
        "binary.py": BEFORE.encode() + b"\0\1",
        "encoding.py": BEFORE.encode() + b"'\xff'",
        "json.ipynb": notebook(BEFORE).encode()[:-9],
        "sum.py": BEFORE.encode() + b"1" + b"+1" * 10_000,
        "sum_python2.py": BEFORE.encode() + b"print 1" + b"+1" * 10_000,
        "syntax.py": BEFORE.encode() + b"(",
        "utf16.py": BEFORE.encode("utf-16"),
    }
    for name, data in bad.items():
        file.with_name(name).write_bytes(data)
    result = loopfix("--apply", "--format", "json", file.parent)
    found = [(os.path.basename(each["path"]), each["code"]) for each in json.loads(result.stdout)]
    assert (result.returncode, found) == (1, [(name, "LF900") for name in bad])
    assert {name: file.with_name(name).read_bytes() for name in bad} == bad
    assert file.read_text() == AFTER


@pytest.mark.parametrize(
    "code",
    [
        "x = x" + " + x" * 900,
        "x = " + "(" * 90 + "x" + ")" * 90,
        "if x is None: pass" + "\n    elif x is None: pass" * 900,
    ],
    ids=["sum", "brackets", "elif"],
)
def test_code_near_a_limit_is_fixed(file, code):
    file.write_text(BEFORE.replace("(x):\n", f"(x):\n    {code}\n\n"))
    assert loopfix("--apply", file).returncode == 0
    assert file.read_text() == AFTER.replace("(x):\n", f"(x):\n    {code}\n\n")


def test_fifo_and_broken_links_do_not_stop_the_run(file):
    os.mkfifo(file.with_name("fifo.py"))
    file.with_name("dangling.py").symlink_to("missing.py")
    file.with_name("cycle.py").symlink_to("cycle.py")
    file.with_name("folder").symlink_to(".")
    assert loopfix("--apply", file.parent).returncode == 0
    assert file.read_text() == AFTER


def test_a_huge_file_is_refused_without_being_read(file):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))

    os.truncate(file, 2**32)
    result = loopfix(file, preexec_fn=limit)
    assert result.returncode == 1
    assert "LF900 unreadable-source: past the limit of 64,000,000 bytes" in result.stdout

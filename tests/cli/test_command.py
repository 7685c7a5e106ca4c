import json
import os
import sys
from types import SimpleNamespace

import click
import pytest
from cli_programs import BROKEN, CALLER, CLEAN, HELPER, UNFIXABLE, UNPARSABLE, UNSAFE, notebook

import loopfix
from loopfix.frontends import cli
from loopfix.source.limits import MAX_FILE_BYTES


def test_clean_project(project):
    project.write("a.py", CLEAN)
    done = project.run(status=0)
    assert (done.stdout, done.stderr) == ("", "Checked 1 file: no findings.\n")
    assert project.findings() == []


def test_empty_project(project):
    assert "No Python files" in project.run(status=0).stderr


def test_full_report_shows_the_source_the_loop_and_the_fix(project):
    project.write("a.py", BROKEN)
    done = project.run(status=1)
    lines = done.stdout.splitlines()
    assert lines[0].startswith("a.py:7:24: error LF002 frame-crossing-constant: ")
    assert lines[2] == " 7 |     bias = tf.Variable(tf.constant(0.5))"
    assert lines[3].startswith("   |                        ^^^^^^^^^^^^^^^^")
    assert any(line.startswith("11 | out = tf.while_loop(") for line in lines)
    assert any(line.startswith("   = fix: ") and line.endswith("(--apply)") for line in lines)
    assert done.stderr == "Checked 1 file: 1 finding.\n--apply would fix 1.\n"
    assert project.read("a.py") == BROKEN


def test_full_report_follows_the_chain_across_files(project):
    project.write("a.py", CALLER)
    project.write("helper.py", HELPER)
    report = project.run("a.py", status=1).stdout
    assert report.startswith("helper.py:5:")
    assert "   : a.py:" in report
    assert "bias = make_bias()" in report
    assert "out = tf.while_loop(" in report


def test_underline_allows_for_wide_characters(project):
    project.write("a.py", BROKEN.replace("bias", "偏置"))
    assert "\n   |" + " " * 24 + "^" in project.run().stdout


def test_concise_report(project):
    project.write("a.py", BROKEN)
    project.write("b.ipynb", notebook(BROKEN))
    first, second = project.run("--format", "concise").stdout.splitlines()
    assert first.startswith("a.py:7:24: error LF002 frame-crossing-constant: ")
    assert second.startswith("b.ipynb:cell 2:2:24: error LF002")


def test_json_report(project):
    project.write("src/a.py", BROKEN)
    project.write("src/b.ipynb", notebook(UNFIXABLE))
    script, cells = project.findings()
    expected = {"code": "LF002", "name": "frame-crossing-constant", "severity": "error"}
    expected |= {"path": "src/a.py", "line": 7, "column": 24, "end_line": 7, "end_column": 40}
    assert script.items() >= expected.items()
    assert "cell" not in script
    assert script["fix"]["safety"] == "safe"
    assert 11 in [place["line"] for place in script["related"]]
    assert (cells["cell"], cells["line"], cells["fix"]) == (2, 2, None)
    assert cells["advice"]


@pytest.mark.parametrize(
    ("flags", "codes"),
    [
        (["--select", "LF003"], ["LF003"]),
        (["--select", "loop-dependent-initializer,LF002"], ["LF002", "LF003"]),
        (["--select", "LF1"], []),
        (["--ignore", "LF0"], []),
        (["--select", "LF003", "--ignore", "LF0"], ["LF003"]),
        (["--select", "LF002", "--extend-select", "LF003"], ["LF002", "LF003"]),
    ],
)
def test_selection(project, flags, codes):
    project.write("a.py", BROKEN)
    project.write("b.py", UNFIXABLE)
    assert project.codes(*flags) == codes


def test_mode_and_verbose(project):
    project.write("a.py", UNSAFE)
    assert project.findings()[0]["severity"] == "warning"
    assert project.findings("--mode", "function")[0]["severity"] == "error"
    remarks = project.run("--verbose").stderr.splitlines()
    assert any(line.startswith("a.py:9:") and "eager" in line for line in remarks)


def test_unparsable_file_is_reported_and_the_rest_are_fixed(project):
    project.write("a.py", UNPARSABLE)
    project.write("b.py", BROKEN)
    project.write("c.py", "this has no loop (\n")
    assert project.run("--apply", status=1).stdout.count("LF900") == 1
    assert project.read("a.py") == UNPARSABLE
    assert project.read("b.py") != BROKEN
    assert project.codes("--select", "LF002") == ["LF900"]
    assert project.codes("--ignore", "LF900") == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.py"], "missing.py: No such file or directory"),
        (["--select", "LF555"], "unknown rule `LF555`"),
        (["--ignore", "variable-in-lop"], "did you mean `variable-in-loop`?"),
        (["--format", "xml"], "'xml' is not one of"),
        (["--aply"], "--apply"),
        (["--jobs", "0"], "--jobs"),
        (["--diff", "--format", "json"], "--diff prints a patch"),
        (["--apply", "--write-baseline", "b.json"], "--write-baseline cannot"),
        (["-", "."], "standard input cannot"),
        (["--output-file", "."], ".: Is a directory"),
    ],
)
def test_wrong_calls_get_one_line(project, arguments, words):
    assert words in project.refuses(*arguments)


def test_version_and_module(project):
    assert project.run("--version").stdout == f"loopfix {loopfix.__version__}\n"
    project.write("a.py", BROKEN)
    done = project.call(sys.executable, "-m", "loopfix")
    assert (done.returncode, done.stdout) == (1, project.run().stdout)


def test_spellings_from_ruff(project):
    project.write("a.py", BROKEN)
    assert project.run("check", ".", "--fix", "--output-format", "json", status=0).stdout == "[]\n"


def test_exit_zero_and_output_file(project):
    project.write("a.py", BROKEN)
    done = project.run("--exit-zero", "--format", "json", "--output-file", "out/r.json", status=0)
    assert done.stdout == ""
    assert json.loads(project.read("out/r.json")) == project.findings()


def test_statistics(project):
    for name, program in {"a.py": UNFIXABLE, "b.py": UNFIXABLE, "c.py": BROKEN}.items():
        project.write(name, program)
    assert project.run("--statistics", status=1).stdout.splitlines() == [
        "2  LF003  loop-dependent-initializer  (0 fixable)",
        "1  LF002  frame-crossing-constant  (1 fixable)",
    ]
    assert [row["count"] for row in project.findings("--statistics")] == [2, 1]
    assert "2  LF003" in project.run("--statistics", "--format", "gitlab").stderr


def test_standard_input(project):
    assert project.paths("-", input=BROKEN) == ["-"]
    project.write("pkg/a.py", CLEAN)
    project.write("pkg/helper.py", HELPER)
    assert project.paths("--stdin-filename", "pkg/a.py", input=CALLER) == ["pkg/helper.py"]


def test_standard_input_is_fixed_to_standard_output(project):
    on_disk = project.write("a.py", BROKEN.replace("\n", "\r\n"))
    flags = "--apply", "--stdin-filename", "a.py", "-"
    piped = project.run(*flags, input=on_disk.read_bytes(), text=False, status=0).stdout
    assert piped != on_disk.read_bytes()
    project.run("--apply", status=0)
    assert piped == on_disk.read_bytes()

    done = project.run(*flags, input=UNFIXABLE, status=1)
    assert done.stdout == UNFIXABLE
    assert "LF003" in done.stderr
    excluded = project.run(*flags, "--exclude", "a.py", "--force-exclude", input=BROKEN, status=0)
    assert excluded.stdout == BROKEN


def test_standard_input_past_the_limit_comes_back_whole(project):
    data = BROKEN.encode().ljust(MAX_FILE_BYTES + 1000, b"#")
    done = project.run("--apply", "-", input=data, text=False, status=1)
    assert b"LF900" in done.stderr
    assert len(done.stdout) == len(data)


def test_on_windows_paths_are_expanded_and_patterns_are_not(project, monkeypatch, capsys):
    for name in ("a.py", "a_pb2.py", "b_pb2.py", "src/c.py", "src/c_pb2.py"):
        project.write(name, UNPARSABLE)
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(cli, "WINDOWS", True)
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    arguments = "--no-cache --format json --exclude *_pb2.py a.p? s*".split()
    monkeypatch.setattr(sys, "argv", ["loopfix", *arguments])
    assert cli._status() == 1
    assert [each["path"] for each in json.loads(capsys.readouterr().out)] == ["a.py", "src/c.py"]


def test_closed_pipe_is_quiet(project):
    project.write("a.py", BROKEN)
    reader, writer = os.pipe()
    os.close(reader)
    assert "error" not in project.run(stdout=writer, status=1).stderr.lower()
    assert project.run("--list-rules", stdout=writer, status=0).stderr == ""
    os.close(writer)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_disk_under_the_report(project):
    project.write("a.py", BROKEN)
    with open("/dev/full", "w") as full:
        assert "No space left" in project.refuses(stdout=full)


def test_colour_only_on_a_terminal(project):
    project.write("a.py", BROKEN)
    assert "\x1b[31m" in project.on_terminal()
    assert "\x1b[32m+" in project.on_terminal("--diff")
    assert "\x1b" not in project.on_terminal(env={"NO_COLOR": "1"})
    assert "\x1b" not in project.run().stdout


@pytest.mark.parametrize(
    "flags", [["--verbose"], ["--diff"], *(["--format", f] for f in ("json", "github", "sarif"))]
)
def test_no_escape_gets_through(project, flags):
    nasty = "\x1b]0;title\x07\x9b2J\u202e"
    project.write(f"a{nasty}\n.py", BROKEN.replace("0.5))", f"0.5), name='{nasty}')  # {nasty}"))
    shown = project.on_terminal(*flags, env={"NO_COLOR": "1"})
    shown += project.refuses(f"missing{nasty}")
    assert "title" in shown
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_report_survives_any_encoding(project):
    project.write(os.fsdecode(b"caf\xe9.py"), BROKEN.replace("bias", "größe"))
    assert "gr\\xf6\\xdfe" in project.run(env={"PYTHONIOENCODING": "ascii"}, status=1).stdout


def test_progress_bar_on_a_terminal_only(project):
    project.write("a.py", CLEAN)
    project.write("b.py", CLEAN)
    project.at_start("from loopfix.frontends import terminal; terminal.PROGRESS_DELAY = 0")
    shown = project.on_terminal()
    assert "] 1/2" in shown
    assert shown.endswith(" \rChecked 2 files: no findings.\r\n")
    assert "1/2" not in project.run().stderr


def test_shell_completion(project):
    def complete(word, previous):
        words = {"COMP_WORDS": f"loopfix {previous} {word}", "COMP_CWORD": "2"}
        lines = project.run(env={"_LOOPFIX_COMPLETE": "bash_complete", **words}).stdout.split()
        return [line.partition(",")[2] for line in lines]

    assert complete("--uns", "--apply") == ["--unsafe-fixes"]
    assert complete("sa", "--format") == ["sarif"]
    assert complete("LF001,dead", "--select") == ["LF001,dead-branch"]
    for shell in ("bash", "zsh", "fish"):
        assert "_loopfix" in project.run(env={"_LOOPFIX_COMPLETE": f"{shell}_source"}).stdout


def test_nothing_heavy_is_loaded_for_a_file_without_loops(project):
    project.write("pyproject.toml", "[tool.ruff]\n")
    project.write("a.py", "print(1)\n")
    loaded = project.imports("a.py")
    assert "click" in loaded
    assert not loaded & {"libcst", "packaging", "tomllib", "multiprocessing", "tensorflow"}

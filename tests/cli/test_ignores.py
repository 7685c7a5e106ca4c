import pytest
from cli_programs import BROKEN, CALLER, CLEAN, HELPER, LOOP, SITE, UNPARSABLE, commented, notebook

import loopfix

SPREAD = "    bias = tf.Variable({}\n        tf.constant(0.5),\n        name='(#',\n    ){}"
AUDIT = "--extend-select", "LF901"


def test_what_is_ignored_is_neither_reported_nor_fixed(project):
    programs = {
        "code.py": commented(BROKEN, SITE, "# loopfix: ignore[LF002]"),
        "name.py": commented(BROKEN, SITE, "#loopfix:ignore[LF103, frame-crossing-constant] why"),
        "bare.py": commented(BROKEN, SITE, "# type: ignore  # loopfix: ignore"),
        "prose.py": commented(BROKEN, SITE, "# loopfix: ignore as it is made once"),
        "listed.py": commented(BROKEN, SITE, "# loopfix: ignore LF002 as it is made once"),
        "listed_file.py": BROKEN + "# loopfix: file-ignore: frame-crossing-constant\n",
        "noqa.py": commented(BROKEN, SITE, "# noqa: E501, LF002"),
        "first.py": BROKEN.replace(SITE, SPREAD.format("  # loopfix: ignore[LF002]", "")),
        "last.py": BROKEN.replace(SITE, SPREAD.format("", "  # loopfix: ignore[LF002]")),
        "above.py": BROKEN.replace(SITE, f"    # loopfix: ignore[LF002]\n{SITE}"),
        "loop.py": commented(BROKEN, LOOP, "# loopfix: ignore[LF002]"),
        "file.py": BROKEN + "# loopfix: file-ignore[LF002]\n",
        "cells.ipynb": notebook(commented(BROKEN, SITE, "# loopfix: ignore[LF002]")),
        "unparsable.py": "# loopfix: file-ignore[LF900]\n" + UNPARSABLE,
    }
    for name, program in programs.items():
        project.write(name, program)
    assert project.paths("--apply") == []
    assert {name: project.read(name) for name in programs} == programs
    assert project.paths(*AUDIT) == ["name.py"]


def test_what_only_looks_like_an_ignore(project):
    programs = {
        "a.py": commented(BROKEN, SITE, "# loopfix: ignore[LF003]"),
        "b.py": commented(BROKEN, SITE, "# noqa"),
        "c.py": commented(BROKEN, SITE, "# loopfix: ignored"),
        "d.py": commented(BROKEN, SITE, "# loopfix: ignore[LF002"),
        "e.py": BROKEN.replace("0.5))", "0.5), name='# loopfix: ignore')"),
        "f.py": commented(BROKEN, "def step(t, total):", "# loopfix: ignore"),
        "g.py": commented(BROKEN, "total + bias", "# loopfix: ignore[LF002]"),
        "h.py": commented(BROKEN, LOOP, "# loopfix: ignore"),
        "i.py": '"""\n# loopfix: file-ignore\n"""\n' + BROKEN,
    }
    for name, program in programs.items():
        project.write(name, program)
    assert project.paths() == list(programs)


@pytest.mark.parametrize(
    "form", [" {}", ": {}", "={}", "({})", " - {} on purpose", " LF103 and {}"]
)
@pytest.mark.parametrize("directive", ["ignore", "file-ignore"])
def test_without_brackets_only_the_rules_named_are_ignored(directive, form):
    def codes(rule):
        program = commented(BROKEN, SITE, f"# loopfix: {directive}{form.format(rule)}")
        return [finding.code for finding in loopfix.check_source(program)]

    assert codes("LF106") == codes("runs-once") == codes("LF02") == ["LF002"]
    assert codes("lf002") == []


def test_an_ignore_on_one_loop_does_not_hide_another(project):
    project.write("helper.py", HELPER)
    project.write("a.py", commented(CALLER, LOOP, "# loopfix: ignore[LF002]"))
    assert project.paths() == []
    project.write("b.py", CALLER)
    assert project.paths() == ["helper.py"]


def test_unused_ignores_are_removed(project):
    before, after = zip(
        ("a = 1  # loopfix: ignore[LF002]\n", "a = 1\n"),
        ("b = 1  # loopfix: ignore\n", "b = 1\n"),
        ("c = 1  # loopfix: ignore[LF001] -- on purpose\n", "c = 1  # on purpose\n"),
        ("d = 1  # loopfix: ignore[LF001]  # type: ignore\n", "d = 1  # type: ignore\n"),
        ("e = 1  # why  # noqa: LF001\n", "e = 1  # why\n"),
        ("f = 1  # noqa: E501, LF001\n", "f = 1  # noqa: E501\n"),
        ("g = 1  # loopfix: ignore[LF001, LF007]\n", "g = 1  # loopfix: ignore[LF007]\n"),
        ("h = 1  # loopfix: ignore(LF001) why\n", "h = 1  # why\n"),
        ("i = 1  # loopfix: ignore LF001, LF007\n", "i = 1  # loopfix: ignore LF007\n"),
        ("# loopfix: file-ignore[LF103]\n", ""),
        strict=True,
    )
    project.write("a.py", "".join(before))
    assert project.codes() == []
    assert project.codes(*AUDIT) == ["LF901"] * len(before)
    project.run(*AUDIT, "--apply", status=0)
    assert project.read("a.py") == "".join(after)


def test_an_unused_ignore_in_a_notebook(project):
    project.write("a.ipynb", notebook(commented(CLEAN, LOOP, "# loopfix: ignore[LF002]")))
    project.run(*AUDIT, "--apply", status=0)
    assert project.read("a.ipynb") == notebook(CLEAN)


@pytest.mark.parametrize("flags", [["--select", "LF901"], [*AUDIT, "--ignore", "LF002"]])
def test_an_ignore_of_a_rule_that_is_off_is_kept(project, flags):
    project.write("a.py", "a = 1  # loopfix: ignore[LF002]\nb = 1  # loopfix: ignore\n")
    assert project.codes(*flags) == []


def test_a_misspelt_rule_is_reported_and_not_removed(project):
    project.write("a.py", "a = 1  # loopfix: ignore[LF02]\n")
    (finding,) = project.findings(*AUDIT, "--apply")
    assert "no rule `LF02`" in finding["advice"]


def test_an_ignore_that_serves_a_file_that_was_not_named(project):
    project.write("helper.py", commented(HELPER, "0.5))", "# loopfix: ignore[LF002]"))
    project.write("a.py", CALLER)
    assert project.codes(*AUDIT, "helper.py") == []
    project.write("a.py", CALLER + "(")
    assert project.findings(*AUDIT, "helper.py")[0]["fix"]["safety"] == "unsafe"
    project.write("a.py", CLEAN)
    assert project.findings(*AUDIT, "helper.py")[0]["fix"]["safety"] == "safe"

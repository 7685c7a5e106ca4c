import json
import os

import pytest
from cli_programs import BROKEN, CALLER, HELPER, SITE, UNFIXABLE

import loopfix

RECORD = "--write-baseline", "ci/known.json"
USE = "--baseline", "ci/known.json"
ENTRY = '{"version": 1, "findings": [{"path": "a", "code": "b", "scope": "", "source": ""%s}]}'


def test_the_file_is_versioned_sorted_and_readable(project):
    project.write("b.py", UNFIXABLE)
    project.write("a.py", BROKEN)
    assert project.run(*RECORD, status=0).stderr == "Recorded 2 findings in ci/known.json.\n"
    document = json.loads(project.read("ci/known.json"))
    assert document["version"] == 1
    first, second = document["findings"]
    source = "tf.constant(0.5)"
    assert first == {
        "path": "../a.py",
        "code": "LF002",
        "scope": "step",
        "source": source,
        "count": 1,
        "loops": [{"path": "../a.py", "scope": ""}],
    }
    assert second["path"] == "../b.py"


def test_known_findings_survive_edits_and_are_not_fixed(project):
    project.write("a.py", BROKEN)
    project.run(*RECORD)
    edited = "# moved\n\n" + BROKEN.replace("step", "body").replace("(0.5)", "(\n0.5,\n)")
    project.write("a.py", edited)
    assert "(1 more in the baseline)" in project.run(*USE, "--apply", status=0).stderr
    assert project.read("a.py") == edited


def test_a_copy_of_a_known_finding_is_new(project):
    project.write("a.py", BROKEN)
    project.run(*RECORD)
    project.write("a.py", BROKEN.replace(SITE, f"{SITE}\n{SITE}"))
    assert project.codes(*USE, status=1) == ["LF002"]
    project.write("a.py", BROKEN.replace("step", "earlier") + BROKEN)
    assert [finding["line"] for finding in project.findings(*USE)] == [7]


def test_a_new_loop_that_reaches_a_known_mistake_is_new(project):
    def loops(**settings):
        findings = loopfix.check_paths(project.root, **settings).findings
        return [{os.path.basename(place.path) for place, _ in f.related} for f in findings]

    def in_function(name):
        head, _, rest = CALLER.partition("out = ")
        return f"{head}def {name}():\n    return {rest.splitlines()[0]}\n"

    known = project.root / "ci/known.json"
    project.write("helper.py", HELPER)
    project.write("old.py", in_function("build"))
    project.run(*RECORD)
    project.write("old.py", "# moved\n" + in_function("renamed"))
    assert loops(baseline=known) == []
    project.write("new.py", CALLER)
    assert loops(baseline=known) == [{"new.py"}]
    assert loops() == [{"new.py", "old.py"}]
    project.run(*RECORD)
    assert loops(baseline=known) == []


def test_baseline_from_the_configuration(project):
    project.configure('baseline = "ci/known.json"')
    project.write("src/a.py", BROKEN)
    assert "make one with --write-baseline" in project.refuses()
    project.run(*RECORD, status=0)
    assert "Recorded 1 finding" in project.run(*RECORD).stderr
    assert project.codes(cwd="src") == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "not a loopfix baseline"),
        ("[]", "not a loopfix baseline"),
        ('{"version": 1, "findings": [{"path": 1}]}', "not a loopfix baseline"),
        ('{"version": 2}', "it has version 2"),
        (ENTRY % "", "finding 1 has no `count`"),
        (ENTRY % ', "count": Infinity', "`count` of finding 1 must be a whole number"),
        (ENTRY % ', "count": 1, "loops": [{"path": null}]', "`path` of a loop of finding 1"),
    ],
)
def test_a_wrong_baseline_gets_one_line(project, text, words):
    project.write("a.py", "")
    project.write("ci/known.json", text)
    assert words in project.refuses(*USE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_that_windows_saved_again(project, encoding):
    project.write("größe.py", BROKEN)
    project.run(*RECORD)
    text = json.dumps(json.loads(project.read("ci/known.json")), indent="\t", ensure_ascii=False)
    project.write("ci/known.json", text.replace("\n", "\r\n").encode(encoding))
    assert project.codes(*USE) == []

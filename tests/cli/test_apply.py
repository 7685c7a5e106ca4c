import json
import os
import signal

import pytest
from cli_programs import BROKEN, CALLER, HELPER, SITE, UNFIXABLE, UNSAFE, notebook


def test_apply_fixes_once(project):
    project.write("a.py", BROKEN)
    assert project.run("--apply", status=0).stderr == "Fixed 1 finding in 1 file; 0 left.\n"
    fixed = project.read("a.py")
    assert fixed.index("tf.Variable") < fixed.index("def step")
    assert "no findings" in project.run("--apply", status=0).stderr
    assert project.read("a.py") == fixed


def test_strategy(project):
    project.write("a.py", BROKEN)
    project.run("--apply", "--strategy", "initializer", status=0)
    assert "constant_initializer" in project.read("a.py")


def test_what_remains_is_reported_at_its_new_place(project):
    both = BROKEN.replace("    return t", "    copy = tf.Variable(total * 2.0)\n    return t")
    project.write("a.py", both)
    (left,) = project.findings("--apply", status=1)
    assert "copy = " in project.read("a.py").splitlines()[left["line"] - 1]


def test_many_fixes_in_one_function(project):
    sites = "".join(f"\n    total += tf.Variable(tf.constant({n}.0))" for n in range(25))
    project.write("a.py", BROKEN.replace(SITE, SITE + sites))
    assert "Fixed 26 findings in 1 file; 0 left" in project.run("--apply", status=0).stderr


def test_unsafe_fixes_wait_for_the_flag(project):
    project.write("a.py", UNSAFE)
    done = project.run("--apply", status=1)
    assert project.read("a.py") == UNSAFE
    assert "(--apply --unsafe-fixes)" in done.stdout
    assert "= risk: " in done.stdout
    assert "--apply --unsafe-fixes would fix 1." in done.stderr
    project.run("--apply", "--unsafe-fixes", status=0)
    assert project.read("a.py") != UNSAFE


def test_only_files_under_the_given_paths_are_edited(project):
    project.write("a.py", CALLER)
    project.write("helper.py", HELPER)
    done = project.run("--apply", "a.py", status=1)
    assert "outside the paths given: add helper.py" in done.stdout
    assert "add: helper.py" in done.stderr
    assert project.findings("a.py")[0]["fix"]["outside"] == ["helper.py"]
    project.run("--apply", "--exclude", "helper.py", status=1)
    assert project.read("helper.py") == HELPER
    project.run("--apply", status=0)
    assert "constant_initializer" in project.read("helper.py")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_reached_by_two_paths_is_fixed_once(project, link):
    real = project.write("real.py", BROKEN)
    link(real, project.root / "alias.py")
    assert "Fixed 1 finding in 1 file" in project.run("--apply", ".", "real.py", status=0).stderr
    assert project.read("real.py").count("tf.Variable") == 1
    assert real.samefile(project.root / "alias.py")


def test_a_helper_imported_by_two_paths_is_fixed_once(project):
    helper = project.write("one/helper.py", HELPER)
    project.write("one/a.py", CALLER)
    project.write("two/b.py", CALLER)
    (project.root / "two/helper.py").symlink_to(helper)
    assert project.paths() == ["one/helper.py"]
    project.run("--apply", status=0)
    assert helper.read_text().count("constant_initializer") == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("src/a.py", BROKEN.encode()),
        ("with space.py", BROKEN.replace("\n", "\r\n").encode()),
        ('qu"oté.py', BROKEN.partition("\nwith")[0].encode()),
        ("latin.py", b"# coding: latin-1\n" + BROKEN.replace("bias", "größe").encode("latin-1")),
        ("a.ipynb", notebook(BROKEN).encode()),
    ],
    ids=["plain", "crlf", "no-final-newline", "latin-1", "notebook"],
)
def test_git_applies_the_diff(project, need, name, content):
    need("git")
    path = project.write(name, content)
    patch = project.run("--diff", text=False, status=1).stdout
    assert path.read_bytes() == content
    project.git("apply", input=patch, text=False)
    patched = path.read_bytes()
    assert patched != content
    assert project.run("--diff", status=0).stdout == ""
    path.write_bytes(content)
    project.run("--apply", status=0)
    assert path.read_bytes() == patched


def test_diff_names_what_it_cannot_fix(project):
    project.write("a.py", UNFIXABLE)
    done = project.run("--diff", status=1)
    assert done.stdout == ""
    assert "LF003" in done.stderr


def test_a_read_only_file_is_still_reported(project):
    project.write("a.py", BROKEN).chmod(0o444)
    project.write("b.py", BROKEN)
    done = project.run("--apply", "--format", "json", status=2)
    assert "a.py: not written: the file is read-only" in done.stderr
    assert "Fixed 1 finding in 1 file; 1 left; 1 error." in done.stderr
    assert [finding["path"] for finding in json.loads(done.stdout)] == ["a.py"]
    assert project.read("a.py") == BROKEN
    assert project.read("b.py") != BROKEN


def test_a_fix_across_files_is_written_whole_or_not_at_all(project):
    project.write("a.py", BROKEN)
    project.write("b.py", "pass\n").chmod(0o444)
    project.around_tracing("""
        other = path.replace("a.py", "b.py")
        workspace.read(other)
        return real()._replace(findings=tuple(
            f._replace(fix=f.fix._replace(edits=(*f.fix.edits, Edit(other, 0, 0, "pass\\n"))))
            for f in real().findings
        ))
    """)
    assert "b.py: not written" in project.run("--apply", status=2).stderr
    assert project.read("a.py") == BROKEN


@pytest.mark.parametrize("when", ["not workspace.overlay", "workspace.overlay"])
def test_a_file_saved_during_the_run_is_not_overwritten(project, when):
    project.write("a.py", BROKEN)
    project.around_tracing(f"""
        result = real()
        if {when}:
            with open(path, "w") as file:
                file.write("# saved\\n" + {BROKEN!r})
        return result
    """)
    assert "changed after it was read" in project.run("--apply", status=2).stderr
    assert project.read("a.py") == "# saved\n" + BROKEN


@pytest.mark.parametrize(
    ("text", "words"), [("(", "the fixes would break it"), ("pass\n", "the fixes do not settle")]
)
def test_a_faulty_fix_is_not_written(project, text, words):
    project.write("a.py", BROKEN)
    project.around_tracing(f"""
        fix = Fix("", (Edit(path, 0, 0, {text!r}),))
        return real()._replace(findings=tuple(f._replace(fix=fix) for f in real().findings))
    """)
    assert f"a.py: internal error: {words}" in project.run("--apply", status=2).stderr
    assert project.read("a.py") == BROKEN


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("if 'bad' in path[-8:]: raise KeyError('boom')", "KeyError: 'boom'"),
        ("if 'bad' in path[-8:]: os.kill(os.getpid(), signal.SIGSEGV)", "Segmentation fault"),
        ("if 'bad' in path[-8:] and workspace.overlay: os._exit(3)", "exit status 3"),
    ],
    ids=["exception", "crash", "crash-after-the-fix"],
)
def test_an_internal_error_costs_one_file(project, fault, words, jobs):
    for name in ("a.py", "bad.py", "c.py"):
        project.write(name, BROKEN)
    project.around_tracing(fault)
    done = project.run("--apply", "--exit-zero", "--jobs", jobs, status=2)
    (line,) = [line for line in done.stderr.splitlines() if "loopfix: error" in line]
    assert "bad.py: internal error" in line
    assert words in line
    assert project.read("bad.py") == BROKEN
    assert project.read("a.py") == project.read("c.py") != BROKEN


def test_output_is_the_same_for_any_number_of_jobs(project):
    project.write("helper.py", HELPER)
    for number, program in enumerate([CALLER, BROKEN, UNSAFE, UNFIXABLE] * 2):
        project.write(f"m{number}.py", program)
    one, three = (project.run("--no-cache", "--verbose", "--jobs", jobs) for jobs in "13")
    assert one.stdout.count(": error LF") == 5
    assert (one.stdout, one.stderr) == (three.stdout, three.stderr)


def test_workers_that_are_spawned_as_on_macos_and_windows(project):
    project.write("a.py", BROKEN)
    project.write("b.py", BROKEN)
    project.at_start("""
        import multiprocessing, loopfix.project.workers
        multiprocessing.set_start_method("spawn")
        loopfix.project.workers.FORK = False
    """)
    assert "Fixed 2 findings" in project.run("--apply", "--jobs", "2", status=0).stderr


def test_an_interrupt_ends_the_run_quietly(project):
    project.write("a.py", BROKEN)
    project.around_tracing("os.kill(os.getppid(), signal.SIGINT); signal.pause()")
    assert project.run("--apply", status=130).stderr.strip() == "Stopped after changing 0 files."
    assert project.read("a.py") == BROKEN


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", -signal.SIGTERM)])
def test_an_interrupted_apply_says_what_it_changed(project, name, status):
    for file in ("a.py", "b.py", "c.py"):
        project.write(file, BROKEN)
    project.at_start(f"""
        import os, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def replace(source, target, real=os.replace):
            real(source, target)
            if target.endswith("b.py") and source.endswith("new"):
                signal.raise_signal(signal.{name})
        os.replace = replace
    """)
    done = project.run("--apply", "--no-cache", status=status)
    assert done.stderr.rstrip() == "Stopped after changing 1 file:\n  a.py"
    assert project.read("a.py") != project.read("b.py") == project.read("c.py") == BROKEN
    assert sorted(os.listdir(project.root)) == ["a.py", "b.py", "c.py"]


def test_busy_workers_end_with_a_main_process_that_is_killed(project):
    project.write("a.py", BROKEN)
    project.write("b.py", BROKEN)
    project.around_tracing("""
        if path.endswith("b.py"):
            os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(60)
        os.write(1, b"outlived")
    """)
    # The output is read until every process that holds it has ended.
    assert project.run("--jobs", "2", status=-signal.SIGKILL).stdout == ""

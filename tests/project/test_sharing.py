"""The work that files share saves time, and changes no finding."""

import random
from contextlib import closing

import pytest
from fixture_format import load_all, write_sources

from loopfix.project.engine import check_file
from loopfix.project.findings.mistakes import mistakes_in
from loopfix.project.session import Session
from loopfix.project.settings.config import Configuration
from loopfix.project.settings.discover import discover
from loopfix.project.steps import Request, screen
from loopfix.source import nodes
from loopfix.source.chunk import Chunk
from loopfix.source.document import Source
from loopfix.source.memo import Memo
from loopfix.source.workspace import Disk, Workspace

HEAD = "import tensorflow.compat.v1 as tf\ntf.disable_v2_behavior()\n"
LOOP = "tf.while_loop(lambda t, h: t < 3, lambda t, h: (t + 1, h + {}), [0, 1.0])\n"
MISTAKE = LOOP.format("tf.Variable(tf.constant(1.0))")
# Each script leaves the library in another state, which decides what the next one would find.
SCRIPTS = {
    "shared/library.py": HEAD + "made = {}\nlazy = True\n"
    "def weight():\n    if 'w' not in made:\n"
    "        made['w'] = tf.Variable((lambda: 1.0) if lazy else tf.constant(1.0))\n"
    "    return made['w']\n",
    **{
        f"shared/{name}.py": f"{HEAD}import library\n{first}\n{LOOP.format('library.weight()')}"
        for name, first in [("a", "library.weight()"), ("b", "library.lazy = False"), ("c", "")]
    },
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("all")
    write_sources(folder, SCRIPTS)
    for fixture in load_all():
        if len(fixture.sources) > 1:
            write_sources(folder / fixture.name, fixture.sources)
    return discover([str(folder)], Configuration({}))[0]


@pytest.fixture(scope="module")
def full_trace(files):
    """Every file traced on its own, with no screen and no answer of another's."""
    options = Configuration({}).for_file(files[0]).options
    results = [check_file(path, Workspace(), options) for path in files]
    findings = [mistake.finding for mistake in mistakes_in(results)]
    assert len(findings) > 10
    assert any(finding.place.path.endswith("library.py") for finding in findings)
    return findings


def findings_of(files, **keywords):
    with closing(Session(files, Configuration({}), **keywords)) as session:
        return session.findings()


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_files_changes_nothing(files, full_trace, seed):
    assert findings_of(random.Random(seed).sample(files, len(files))) == full_trace


@pytest.mark.process
@pytest.mark.parametrize("jobs", [1, 3])
def test_the_number_of_jobs_changes_nothing(files, full_trace, jobs):
    assert findings_of(files[::-1], jobs=jobs) == full_trace


def test_statements_with_the_same_text_are_told_apart(tmp_path):
    write_sources(tmp_path, {"a.py": HEAD + MISTAKE * 2})
    assert [each.place.line for each in findings_of([str(tmp_path / "a.py")])] == [3, 4]


def test_star_imports_in_a_ring_are_each_searched_once(tmp_path):
    stars = "".join(f"from m{number} import *\n" for number in range(30))
    sources = {f"m{number}.py": stars for number in range(30)}
    sources["m7.py"] += HEAD + "def weight():\n    return tf.Variable(tf.constant(1.0))\n"
    write_sources(tmp_path, {**sources, "a.py": HEAD + stars + LOOP.format("len([]) * weight()")})
    assert len(findings_of([str(tmp_path / "a.py")])) == 1


def test_a_module_does_not_depend_on_all_that_its_package_exports(tmp_path):
    sources = {f"pkg/m{n}.py": f"from pkg import f0\ndef f{n}(): pass\n" for n in range(9)}
    sources["pkg/__init__.py"] = "".join(f"from .m{n} import f{n}\n" for n in range(9))
    write_sources(tmp_path, sources)
    path = str(tmp_path / "pkg/m1.py")
    checked = screen(Request(path, Configuration({}).for_file(path).options), Disk(tracked=True))
    assert {name for name in sources if str(tmp_path / name) in checked.inputs} == {
        *("pkg/__init__.py", "pkg/m0.py", "pkg/m1.py")
    }


def test_a_shared_answer_brings_its_inputs_and_yields_to_an_edit(tmp_path):
    write_sources(tmp_path, {"a.py": "old"})
    path, disk = str(tmp_path / "a.py"), Disk()
    first, second = Workspace(disk=disk), Workspace(disk=disk)
    edited = Workspace({path: b"new"}, disk)
    assert first.recalled("text", lambda: first.text(path)) == "old"
    assert edited.recalled("text", lambda: edited.text(path)) == "new"
    assert second.recalled("text", pytest.fail) == "old"
    assert second.inputs == {path}


def test_a_memo_drops_what_was_used_longest_ago():
    made = []
    remembered = Memo(lambda text: made.append(text) or text, 4, len)
    for text in "aa", "bb", "aa", "cc", "aa", "bb":
        remembered(text)
    assert made == ["aa", "bb", "cc", "bb"]


def test_answers_about_nodes_do_not_keep_trees_that_have_been_dropped():
    def size_after_reading(number):
        text = f"def f{number}(x):\n    return '{'x' * 100_000}'\n"
        nodes.words(Chunk(Source("big.py", text.encode()), 0, len(text)).tree)
        return nodes.words.cache_info().currsize

    sizes = [size_after_reading(number) for number in range(40)]
    assert max(sizes[20:]) <= 10

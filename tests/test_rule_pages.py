"""The pages in rules/ say what TensorFlow and loopfix really do."""

import re
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

import pytest
from fixture_format import load_all, write_sources
from in_process import loopfix

from loopfix import check_source
from loopfix.core.catalog import RULES
from loopfix.frontends.explain import causes

PAGES = Path(__file__).parents[1] / "rules"
PRINTS = "What TensorFlow prints"
SECTIONS = ["What it does", "Why it is bad", PRINTS, "Example", "Use instead", "Fix safety"]
# The LF9 rules are about loopfix's own input, and have nothing to run.
TENSORFLOW_CODES = [code for code in RULES if not code.startswith("LF9")]
# Printed by releases older than either engine.
HISTORIC = {"The node … has inputs from different frames."}
# A variable that is made in a loop may fail on its initial value first.
FAILS_AS = {"LF001": "LF002"}
# These meet another rule's error first. Quoting one twice would mislead --traceback.
FIXTURE_FAILS_AS = {
    "keras/add_weight_in_cell_step": "LF004",  # as in any `call`
    "proofs/dtype_alias": "LF002",  # the variable's initial value
    "proofs/constant_flag_zero_passes": "LF005",  # a constant that is kept, like any tensor
    "proofs/write_then_overlapping_gathers": "LF112",  # this and the next three: a second read
    "proofs/one_helper_stacks_twice": "LF112",
    "proofs/write_then_edge_gather": "LF112",
    "proofs/stack_in_comprehension": "LF112",
}
# No page may claim these: too much else prints them, or they come from another mistake.
UNTELLING = (
    "a weight is negative",  # the program's own `raise`
    "AssertionError: [2, 3]",  # a bare assert in tf.cond
    "None values not supported",  # 1.15, for any None given as a tensor
    "convert a value (None)",  # and this in eager code
    "Index out of range using input dim",  # any slice of too small a tensor
    "Tensor.op is undefined",  # any use of `.op` on an eager tensor
    "do not specify shape",  # get_variable prints it outside a loop too
    "values to unpack",  # this and the next three: Python's own, for any sequence
    "tuple index out of range",
    "can't multiply sequence",
    "'tuple' object has no attribute",
    "Incompatible shapes: [",  # any two operands that do not broadcast
    "'NoneType' object has no attribute",  # a traced method outlived its object
    "grad_fn must accept keyword",  # for any variable that a custom gradient's function reads
    "Cannot infer argument `num`",  # any `unstack` of an open size
    "is not a valid scope name",  # any name with a bracket or a quote
    "`variable += value`",  # for any variable, wherever it is made
)


def page(code):
    return (PAGES / f"{code}.md").read_text(encoding="utf-8")


def title(code):
    return f"# {code} {RULES[code].name}\n"


def sections(code):
    parts = re.split(r"^## (.*)\n", page(code), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def fences(code, section, language):
    text = sections(code).get(section, "")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def quoted_errors(code):
    return [" ".join(text.split()) for text in fences(code, PRINTS, "text")]


def is_quote_of(quote, error):
    return re.search(".*".join(map(re.escape, quote.split("…"))), error)


def each_program(section):
    cases = [
        pytest.param(code, source, id=f"{code}-{number}")
        for code in TENSORFLOW_CODES
        for number, source in enumerate(fences(code, section, "python"), 1)
    ]
    return pytest.mark.parametrize(("code", "source"), cases)


@pytest.fixture
def program(source, tmp_path):
    (tmp_path / "main.py").write_text(source, encoding="utf-8")
    return tmp_path / "main.py"


def reported_codes(code, source):
    return [finding.code for finding in check_source(source, extend_select=[code])]


def failing_runs(code):
    """The rule's failing fixtures, each kind of failure in turn so that a search ends early."""
    kinds = defaultdict(list)
    for fixture in load_all():
        if any(expected.code == code for expected in fixture.expected):
            for engine in filter(fixture.fails, fixture.engines):
                kinds[engine, fixture.fails(engine)].append((fixture, engine))
    return [run for turn in zip_longest(*kinds.values()) for run in turn if run]


def test_rules_and_pages_correspond():
    assert sorted(path.stem for path in PAGES.glob("LF*.md")) == sorted(RULES)
    for code in RULES:
        assert page(code).startswith(title(code))


@pytest.mark.parametrize("code", TENSORFLOW_CODES)
def test_page_is_complete(code):
    assert list(sections(code)) == [s for s in SECTIONS if s != PRINTS or quoted_errors(code)]
    assert fences(code, "Example", "python")
    assert fences(code, "Use instead", "python")


@each_program("Example")
def test_example_gets_the_rule(code, source):
    assert reported_codes(code, source) == [code]


@each_program("Use instead")
def test_advice_gets_no_finding(code, source):
    assert reported_codes(code, source) == []


@each_program("Example")
def test_tensorflow_treats_the_example_as_the_page_says(code, program, tf2):
    error = tf2.run(program).error
    if quotes := quoted_errors(code):
        assert any(is_quote_of(quote, error) for quote in quotes), error
    else:
        assert not error


@each_program("Use instead")
def test_tensorflow_runs_the_advice(code, program, tf2):
    assert not tf2.run(program).error


@pytest.mark.parametrize("code", [code for code in TENSORFLOW_CODES if quoted_errors(code)])
def test_tensorflow_prints_each_quoted_error_and_explain_finds_it(code, tf1, tf2, tmp_path_factory):
    engines = {"tf1": tf1, "tf2": tf2}
    unseen = set(quoted_errors(code)) - HISTORIC
    for fixture, engine in failing_runs(code):
        folder = tmp_path_factory.mktemp("program")
        write_sources(folder, fixture.sources)
        error = engines[engine].run(folder / "main.py").error
        if seen := {quote for quote in unseen if is_quote_of(quote, error)}:
            assert title(code) in loopfix("--explain", error).stdout, error
            unseen -= seen
        if not unseen:
            break
    assert not unseen


@pytest.mark.parametrize(
    ("fixture", "engine"),
    [
        pytest.param(fixture, engine, id=f"{fixture.name}-{engine}")
        for fixture in load_all()
        for engine in filter(fixture.fails, fixture.engines)
    ],
)
def test_explain_leads_from_each_real_error_to_its_rule(fixture, engine, tmp_path, request):
    write_sources(tmp_path, fixture.sources)
    error = request.getfixturevalue(engine).run(tmp_path / "main.py").error
    codes = {expected.code for expected in fixture.expected}
    codes |= {FAILS_AS[code] for code in codes & FAILS_AS.keys()}
    codes.add(FIXTURE_FAILS_AS.get(fixture.name))
    is_found = not codes.isdisjoint(causes(error))
    assert is_found != any(text in error for text in UNTELLING), error


def test_the_historic_error_leads_to_its_page():
    error = "The node 'while/Variable/Assign' has inputs from different frames."
    assert title("LF002") in loopfix("--explain", error).stdout

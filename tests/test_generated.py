"""A short seeded run of the generator. benchmarks/generated.py is the long one."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from generator.case import Case
from generator.families import FAMILIES
from generator.judge import FaultError, GeneratorError, judge
from generator.library import source_calls, variable_calls
from generator.plans import Plan, plans

import loopfix

PLAIN = [Plan(family) for family in FAMILIES]
# To save time, these unsafe fixes leave their seeded programs to the long run.
ONLY_PLAIN = (
    *("shrinking", "array-options", "cast", "output-signature", "reversed", "tensor-exit"),
    *("unrolled", "retraced", "cells", "back_prop", "zero-start", "numpy"),
    *("branch-start", "persistent", "plain-tensor"),
)
# Each family's second and third modes, as its plain program has the first.
SEEDED = plans([1, 2], [family for family in FAMILIES if family not in ONLY_PLAIN])


def each_of(chosen):
    cases = [pytest.param(plan, plan.engine, id=plan.name) for plan in chosen]
    return pytest.mark.parametrize(("plan", "engine"), cases)


def result_of(plan, engine):
    try:
        return judge(plan.write(engine), engine)
    except FaultError as fault:
        texts = (f"# {name}.py\n{text.decode()}" for name, text in fault.texts.items())
        report = "\n\n".join([str(fault), *texts])
    pytest.fail(report, pytrace=False)


@each_of(PLAIN)
def test_a_plain_program_is_mended(plan, engine, request):
    """A fixer that never fixes would do no harm either."""
    assert result_of(plan, request.getfixturevalue(engine)) in ("safely fixed", "unsafe and right")


@each_of(SEEDED)
def test_fixes_do_no_harm(plan, engine, request):
    result_of(plan, request.getfixturevalue(engine))


def test_every_rule_with_a_fix_has_a_family():
    snapshots = Path(__file__).with_name("fixtures").rglob("*.diff")
    text = "".join(path.read_text(encoding="utf-8") for path in snapshots)
    fixable = set(re.findall(r" (LF\d+) (?:un)?safe: ", text))
    fixed = set()
    for case in (plan.write(None) for plan in PLAIN):
        result = loopfix.fix_source(case.text.decode(), unsafe_fixes=True, **case.settings)
        fixed |= {finding.code for finding in result.fixed}
    # No fixture selects LF901.
    assert fixed == fixable | {"LF901"}


@pytest.mark.parametrize(
    ("survey", "subject", "statement", "effect"),
    [
        (source_calls, "array", "{x}.sort()", "writes"),
        (source_calls, "array", "np.add.at({x}, [0], 5.0)", "writes"),
        (source_calls, "array", "np.sort({x})", "reads"),
        (source_calls, "array", "np.ravel({x})", "views"),
        (source_calls, "list", "heapq.heapify({x})", "writes"),
        (source_calls, "file", 'shutil.copy("new.txt", {x})', "writes"),
        (variable_calls, "eager", "{x}.assign_sub(tf.fill([4], 5.0))", "writes"),
        (variable_calls, "eager", "{x}.read_value()", "reads"),
    ],
)
def test_the_survey_learns_what_a_call_does(survey, subject, statement, effect, tf2):
    assert {call.statement: call.effect for call in survey(tf2, subject)}[statement] == effect


MADE = "tf.Variable(tf.constant([3.0, 1.0, 4.0, 2.0], tf.float32))"
FAILS = Plan("hoist").write(None)
WORKS = FAILS.text.replace(MADE.encode(), b"tf.Variable([3.0, 1.0, 4.0, 2.0])  # kept")
RUNS = Case(WORKS, WORKS, {})
LAMBDA = MADE.replace("(", "(lambda: ", 1)


def stand_in(mistake, repair, severity="error", *, safe=True):
    """The API of a fixer that reports one piece of text and replaces it."""
    place = SimpleNamespace(line=1)
    finding = SimpleNamespace(code="LF002", place=place, severity=severity, fix=True)

    def check_paths(path, **_):
        return SimpleNamespace(findings=[finding] * (mistake in path.read_text()), problems=[])

    def fix_paths(path, unsafe_fixes=False, **_):
        if safe or unsafe_fixes:
            path.write_text(path.read_text().replace(mistake, repair))
        return check_paths(path)

    return SimpleNamespace(check_paths=check_paths, fix_paths=fix_paths)


@pytest.mark.parametrize(
    ("api", "result"),
    [
        (stand_in(MADE, LAMBDA), "safely fixed"),
        (stand_in(MADE, LAMBDA, safe=False), "unsafe and right"),
        (stand_in(MADE, "tf.Variable([2.0])", safe=False), "unsafe and different"),
        (stand_in("absent", ""), "not reported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_judge_accepts(api, result, tf2):
    assert judge(FAILS, tf2, api) == result


HARMS = {
    "value": (FAILS, stand_in(MADE, LAMBDA.replace("3.0", "5.0")), "differs from the correct"),
    "training": (FAILS, stand_in(MADE, LAMBDA[:-1] + ", False)"), "differs from the correct"),
    "count": (FAILS, stand_in(MADE, MADE[len("tf.Variable") :]), "differs from the correct"),
    "syntax": (FAILS, stand_in(MADE, LAMBDA[:-1]), "does not compile"),
    "twice": (FAILS, stand_in(MADE, MADE + " + 0"), "second --apply"),
    "useless": (FAILS, stand_in(MADE, MADE.replace("3.0", "3."), safe=False), "the same error"),
    "alarm": (FAILS, stand_in("init_scope", ""), "correct version.*runs got an error"),
    "comment": (RUNS, stand_in("# kept", "", "warning"), "comments were lost"),
    "checkpoint": (RUNS, stand_in("2.0])", "2.0], name='b')", "warning"), "that ran changed"),
}


@pytest.mark.parametrize(("case", "api", "reason"), HARMS.values(), ids=HARMS)
def test_the_judge_notices_harm(case, api, reason, tf2):
    with pytest.raises(FaultError, match=reason):
        judge(case, tf2, api)


@pytest.mark.parametrize("line", [b"print(os.getpid())", b"1 / 0"])
def test_the_judge_blames_no_fix_for_a_bad_program(line, tf2):
    text = b"import os\n" + line
    with pytest.raises(GeneratorError):
        judge(Case(text, text, {}), tf2, stand_in("print(", "print (", "warning"))

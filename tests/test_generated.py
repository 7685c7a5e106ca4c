"""A quick seeded run of the generator. benchmarks/generated.py is the long one."""

import pytest
from generator.judge import FaultError, judge
from generator.program import program
from generator.recipes import Layout, Recipe, Variable, sample

PROGRAMS = {"tf1": 15, "v1 behavior": 8, "control flow v2": 8, "function": 15, "eager": 12}


@pytest.mark.parametrize("mode", PROGRAMS)
def test_fixes_do_no_harm(mode, request):
    engine = request.getfixturevalue("tf1" if mode == "tf1" else "tf2")
    results = []
    for recipe in sample(PROGRAMS[mode], seed=0, modes=(mode,)):
        try:
            results.append(judge(recipe, engine).result)
        except FaultError as fault:
            texts = (f"# {name}.py\n{text.decode()}" for name, text in fault.texts.items())
            pytest.fail("\n\n".join([str(fault), *texts]), pytrace=False)
    # A fixer that never fixes would do no harm either.
    assert results.count("safely fixed") >= len(results) / 4, results


RECIPE = Recipe(
    mode="v1 behavior",
    strategy="auto",
    host="function",
    loop="while_loop",
    body="nested def",
    helper="",
    nesting="",
    control="",
    inner_scope="",
    outer_scope="",
    settings="global",
    late=False,
    clash="",
    repeat="",
    variables=(Variable("constant", "float32", "Variable", "bias", False, True, ""),),
    layout=Layout("    ", "\n", True, "tf", True, False, "plain"),
)
# This one runs as it is.
RUNS = RECIPE._replace(variables=(RECIPE.variables[0]._replace(value="literal"),))


def stand_in(mistake, repair, severity="error"):
    """A fixer that reports one piece of text and replaces it."""

    def loopfix(path, *flags):
        text = path.read_text()
        if "--apply" in flags:
            path.write_text(text.replace(mistake, repair))
        finding = {"code": "LF002", "line": 1, "severity": severity, "fix": {"safety": "safe"}}
        return [finding] * (mistake in text)

    return loopfix


def test_the_judge_accepts_a_repair_other_than_its_own(tf2):
    assert b"lambda: 0.1" not in program(RECIPE, correct=True)
    loopfix = stand_in("(tf.constant(0.1))", "(lambda: 0.1)")
    assert judge(RECIPE, tf2, loopfix) == (True, "safely fixed")


@pytest.mark.parametrize(
    ("recipe", "loopfix", "reason"),
    [
        (RECIPE, stand_in("(tf.constant(0.1))", "(0.2)"), "differs from the correct"),
        (RECIPE, stand_in("(tf.constant(0.1))", "(0.1, False)"), "differs from the correct"),
        (RECIPE, stand_in("tf.Variable(tf.constant(0.1))", "0.1"), "differs from the correct"),
        (RECIPE, stand_in("(tf.constant(0.1))", "(0.1"), "does not compile"),
        (RECIPE, stand_in("# above the code", "", "warning"), "comments were lost"),
        (RECIPE, stand_in("(tf.constant(0.1))", "(tf.constant(0.1)) + 0"), "second --apply"),
        (RECIPE, stand_in("lambda: tf.constant", ""), "correct version.*runs got an error"),
        (RUNS, stand_in("(0.25)", "(0.25, name='b')", "warning"), "that ran changed"),
    ],
    ids=["value", "training", "count", "syntax", "comment", "twice", "alarm", "checkpoint"],
)
def test_the_judge_notices_harm(recipe, loopfix, reason, tf2):
    with pytest.raises(FaultError, match=reason):
        judge(recipe, tf2, loopfix)

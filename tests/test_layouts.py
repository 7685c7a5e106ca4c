"""A program gets the same findings, and no bolder fix, however a project lays it out."""

import pytest
from fixture_format import load_all
from fixture_results import results, run
from layouts import layouts

import loopfix

# Each needs its script: to reach the mistake, to rule it out, or to show the risk of its fix.
NAMES = """
    dtypes/clock_starts_as_an_integer evaluation/compiled_metric evaluation/ok_python_function
    evaluation/run_in_a_helper graph/cleared_dependencies_with_control_flow_v2 growth/name_is_taken
    function/autograph_while keras/layer_in_eager_call keras/train_step_is_not_converted
    lookalikes/ok_cell_repeated_by_setting lookalikes/ok_channels_first_default
    lookalikes/ok_count_follows_a_buffer lookalikes/ok_debug_mode
    lookalikes/ok_layer_never_called lookalikes/ok_warm_lru_cache proofs/checkpoint_lacks_it
    proofs/loop_after_initializer proofs/saver_above_scan proofs/seed_none_passed_on
    proofs/train_and_validation_towers proofs/weights_loaded_by_position
    steps/callback_sets_a_number steps/counter_sets_a_weight steps/counter_decides_on_a_sync
""".split()
FIXTURES = {each.name: each for each in load_all()}
CASES = [
    pytest.param(FIXTURES[name], files, id=f"{name}-{layout}")
    for name in NAMES
    for layout, files in layouts(FIXTURES[name].sources["main.py"]).items()
]


def test_each_program_can_be_laid_out():
    assert {case.values[0].name for case in CASES} == set(NAMES)


@pytest.mark.parametrize(("fixture", "files"), CASES)
def test_the_layout_changes_nothing(fixture, files):
    plain = [each.finding for each in results(fixture).checked.found]
    laid_out = [each.finding for each in run(loopfix.check_paths, files).found]
    assert [each.code for each in laid_out] == [each.code for each in plain]
    assert count_safe(laid_out) <= count_safe(plain)


@pytest.mark.parametrize("name", ["function/autograph_while", "proofs/stacked_by_loop"])
def test_a_library_needs_no_script(name):
    files = layouts(FIXTURES[name].sources["main.py"])["launcher"]
    del files["main.py"]
    test_the_layout_changes_nothing(FIXTURES[name], files)


def count_safe(findings):
    return sum(bool(each.fix and each.fix.safe) for each in findings)

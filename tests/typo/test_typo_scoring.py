import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenliu.tasks.typo.differences import Edit, differences
from wenliu.training.typo.predictions import Predictions, choose_threshold
from wenliu.training.typo.scoring import Tally, answered, score, score_fixes, score_kind

# The toy example that comes with the SIGHAN 2014 and 2015 evaluation tools: truth, then answer.
TOY = [
    ({}, {}),
    ({3: "生", 26: "直", 35: "關"}, {3: "生", 25: "直", 35: "關"}),
    ({}, {}),
    ({15: "舞"}, {15: "舞"}),
    ({16: "炭", 48: "作"}, {16: "炭", 48: "做"}),
    ({49: "已"}, {}),
    ({}, {8: "天"}),
    ({45: "是"}, {45: "是"}),
    ({33: "有"}, {}),
    ({17: "考", 18: "慮"}, {17: "考", 18: "慮"}),
]


def wrong(places):
    return [Edit(at, at + 1, "wrong", meant) for at, meant in places.items()]


def typo(start, probability, kind="wrong", suggestion="好"):
    fields = {"start": start, "end": start + 1, "kind": kind, "suggestions": [suggestion]}
    return {**fields, "probability": probability}


def test_the_scorer_reproduces_the_official_toy_evaluation():
    scores = score([wrong(truth) for truth, _ in TOY], [wrong(answer) for _, answer in TOY])
    figures = [
        [tally.accuracy, tally.precision, tally.recall, tally.f1]
        for tally in (scores.detection, scores.correction)
    ]
    assert scores.detection.false_alarm_rate == pytest.approx(1 / 3)
    assert figures[0] == pytest.approx([0.6, 0.8, 0.5714, 0.6667], abs=1e-4)
    assert figures[1] == pytest.approx([0.5, 0.75, 0.4286, 0.5455], abs=1e-4)


def test_a_misplaced_flag_is_a_strict_false_alarm_and_a_yes_or_no_hit():
    scores = score([wrong({1: "好"}), []], [wrong({2: "好"}), []])
    assert scores.detection == Tally(0, 1, 0, 1)
    assert scores.strict == Tally(0, 1, 1, 1)
    assert scores.yes_or_no.f1 == 1
    assert scores.flag_everything.f1 == pytest.approx(2 / 3)


def test_a_flagged_text_is_rightly_fixed_only_if_every_edit_is_right():
    truths = [wrong({0: "好", 1: "的"}), wrong({0: "好"}), wrong({0: "好"}), []]
    answers = [wrong({0: "好"}), wrong({0: "好", 1: "的"}), wrong({0: "号"}), wrong({0: "好"})]
    assert score_fixes(truths, answers) == (1 / 4, 2 / 4)


def test_a_swap_answers_two_wrong_characters():
    scores = score([wrong({1: "书", 2: "馆"})], [[Edit(1, 3, "swapped", "书馆")]])
    assert scores.correction.hits == 1


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        ("去图书管看", Edit(3, 4, "wrong", "馆")),
        ("去图书书馆看", Edit(2, 3, "redundant", "")),
        ("去图馆看", Edit(2, 2, "missing", "书")),
        ("去图馆书看", Edit(2, 4, "swapped", "书馆")),
    ],
)
def test_differences_name_each_kind(text, edit):
    assert differences(text, "去图书馆看", aligned=False) == [edit]


@given(st.text("甲乙丙丁", max_size=8), st.text("甲乙丙丁", max_size=8))
def test_differences_account_for_the_change_in_length(text, corrected):
    edits = differences(text, corrected, aligned=len(text) == len(corrected))
    growth = sum(len(edit.replacement) - (edit.end - edit.start) for edit in edits)
    assert growth == len(corrected) - len(text)
    assert bool(edits) == (text != corrected)


def test_either_of_a_doubled_character_is_the_redundant_one():
    truth = differences("图书书馆", "图书馆", aligned=False)
    answers = [answered("图书书馆", [typo(at, 1, "redundant", "")], 0.5) for at in (1, 2)]
    assert score_kind("redundant", [truth, truth], answers) == (Tally(2, 0, 0), 1)


@given(st.lists(st.integers(0, 99), min_size=1), st.floats(0, 0.99))
def test_the_threshold_for_a_rate_is_the_lowest_that_keeps_it(percents, rate):
    typos = [[typo(0, percent / 100)] for percent in percents]
    predictions = Predictions(["字"] * len(typos), [[]] * len(typos), typos)
    threshold = predictions.threshold_for(rate)
    assert (
        predictions.flagged(threshold) <= rate + 1e-9 < predictions.flagged(threshold - 2e-4) + 1e-9
    )


def test_the_chosen_threshold_gives_up_f1_to_keep_the_limit_on_false_alarms():
    faulty = Predictions(["字"] * 2, [wrong({0: "好"})] * 2, [[typo(0, 0.3)], [typo(0, 0.9)]])
    clean = Predictions(["字"] * 2, [[], []], [[typo(0, 0.6)], []])
    assert choose_threshold({"reviews": faulty, "queries": clean}) <= 0.3
    assert 0.6 < choose_threshold({"reviews": faulty, "chat": clean}) <= 0.9

"""Whether a new version is worse than the served one."""

import json
import shutil
from dataclasses import replace

import pytest
from sklearn.metrics import accuracy_score

from wenliu.training.custom.comparison import RECORD, Trial, compare

ROWS = [{"text": f"第{n}条", "label": "abcd"[n % 4]} for n in range(200)]


def trial(rows, wrong, learnt=None, served_wrong=0):
    """The new version is wrong on the first `wrong` rows, and the served one on `served_wrong`."""
    truth = [row["label"] for row in rows]
    return Trial(
        rows=rows,
        truth=truth,
        answers=["?"] * wrong + truth[wrong:],
        learnt=learnt or rows,
        measure=accuracy_score,
        ask=lambda *_: ["?"] * served_wrong + truth[served_wrong:],
        labels=[[row["label"]] for row in learnt or rows],
    )


@pytest.fixture
def served(rules_repository, tmp_path):
    """A version that held out the first 40 rows, got 8 wrong, and then learnt the first 100."""
    version = shutil.copytree(rules_repository / "sentiment_zh", tmp_path / "sentiment_zh") / "1"
    (version / RECORD).write_text(trial(ROWS[:40], 8, learnt=ROWS[:100]).record(), "utf-8")
    return version


@pytest.mark.parametrize(("wrong", "is_worse"), [(7, False), (8, False), (9, True)])
def test_the_served_version_gets_no_credit_for_rows_that_it_learnt(served, wrong, is_worse):
    verdict = compare(trial(ROWS[:80], wrong), served)
    assert verdict.is_worse == is_worse
    assert "version 1 scores 80.0%, on the same 40 rows" in verdict.reason


@pytest.mark.parametrize(("served_wrong", "is_worse"), [(3, True), (20, False)])
def test_on_new_rows_the_served_version_is_run(served, served_wrong, is_worse):
    verdict = compare(trial(ROWS[100:], 4, served_wrong=served_wrong), served)
    assert verdict.is_worse == is_worse
    assert "on the same 100 rows" in verdict.reason


def test_harder_rows_are_not_held_against_a_version_that_does_better_on_them(served):
    assert not compare(trial(ROWS[100:], 35, served_wrong=45), served).is_worse


@pytest.mark.parametrize(("wrong", "is_worse"), [(4, False), (12, True)])
def test_with_no_rows_in_common_each_has_its_own_score(served, wrong, is_worse):
    verdict = compare(trial(ROWS[60:100], wrong), served)
    assert verdict.is_worse == is_worse
    assert "each on its own validation rows" in verdict.reason


def test_wrong_labels_do_not_pass_because_the_served_version_fails_them_too(served):
    guessing = replace(trial(ROWS[100:], 0, served_wrong=90), answers=["a"] * 100)
    assert "little better than guessing" in compare(guessing, served).reason
    assert "far below" in compare(trial(ROWS[100:], 55, served_wrong=90), served).reason


def test_a_version_that_has_lost_labels_is_worse_however_well_it_knows_the_rest(served):
    verdict = compare(trial([row for row in ROWS if row["label"] in "ab"], 0), served)
    assert verdict == (True, "It lacks labels that 50% of the rows of version 1 had: c, d.")


@pytest.mark.parametrize(("wrong", "is_worse"), [(10, False), (30, True)])
def test_a_version_of_0_1_0_is_credited_with_no_more_than_its_score(served, wrong, is_worse):
    (served / RECORD).write_text(json.dumps({"score": 0.8}))
    assert compare(trial(ROWS[:100], wrong), served).is_worse == is_worse


def test_the_record_holds_no_text(served):
    assert "第" not in (served / RECORD).read_text("utf-8")

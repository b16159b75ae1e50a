"""The check that the fault tests rest on can fail."""

import pytest


def test_it_fails_when_nothing_was_sent(embedded, deploy):
    with pytest.raises(AssertionError, match="nothing was sent"):
        deploy(embedded).assert_nothing_lost()


def test_a_failure_of_the_background_sender_fails_the_test(embedded, deploy):
    deployment = deploy(embedded)
    deployment.send = lambda count: 1 / 0
    with pytest.raises(ZeroDivisionError), deployment.under_load():
        pass


def test_an_answer_to_another_id_does_not_make_up_for_a_lost_one(embedded, deploy):
    deployment = deploy(embedded)
    deployment.send(1)
    deployment.answered = lambda: {"another": None}
    with pytest.raises(AssertionError, match="1 of 1 messages were lost"):
        deployment.assert_nothing_lost(seconds=0)

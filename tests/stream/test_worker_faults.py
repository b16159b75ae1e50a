"""Workers die, stop and multiply; ids are counted."""

import time

from support.background import eventually
from support.brokers import Embedded


def test_kill_9_under_load_loses_nothing(broker, deploy):
    deployment = deploy(broker, enrich=not isinstance(broker, Embedded))
    with deployment.under_load():
        for _ in range(2):
            worker = deployment.start_worker()
            deployment.keeps_answering()
            worker.kill()
        deployment.start_worker().ready()
    deployment.assert_nothing_lost()


def test_sigterm_drains_and_commits_so_nothing_is_answered_twice(broker, deploy):
    deployment = deploy(broker)
    worker = deployment.start_worker().ready()
    with deployment.under_load():
        deployment.keeps_answering()
        worker.process.terminate()
        assert worker.process.wait(10) == 0
    deployment.start_worker()
    deployment.assert_nothing_lost()
    eventually(lambda: deployment.committed() == deployment.sent)
    assert len(deployment.outputs()) == deployment.sent


def test_scaling_up_and_down_under_load_loses_nothing(broker, deploy):
    deployment = deploy(broker, enrich=isinstance(broker, Embedded))
    first = deployment.start_worker().ready()
    with deployment.under_load():
        second = deployment.start_worker().ready()
        eventually(lambda: second.metric("wenliu_messages_total") > 0)
        eventually(lambda: len(first.logged("Joined")[-1]["partitions"]) == 2)
        first.process.terminate()
        assert first.process.wait(10) == 0
        time.sleep(1)
    deployment.assert_nothing_lost()

"""When batches begin, on a simulated clock whose unit is the millisecond."""

from dataclasses import dataclass
from statistics import mean

import pytest

from wenliu.workers.batch_queue import BatchQueue

MOST, NEVER = 4000, 1e9


@dataclass
class Job:
    cost: int
    since: float


def simulate(arrivals, stages, target=100, until=6000):
    """Each stage has a fixed time and a time for each unit of cost, and takes one batch at once.

    Returns the sizes of the batches, and how long each job took.
    """
    queue, free_at, ending = BatchQueue(target, MOST, 2), [0] * len(stages), {}
    sizes, latencies = [], []
    for now in range(until):
        queue.add([Job(cost, now) for cost in arrivals(now)])
        for batch in [batch for batch, end in ending.items() if end <= now]:
            del ending[batch]
            queue.end(batch, now)
            latencies += [now - job.since for job in batch.jobs]
        while batch := queue.begin(1, now):
            end = now
            for index, (fixed, each) in enumerate(stages):
                end = free_at[index] = max(end, free_at[index]) + fixed + each * batch.cost
            ending[batch] = end
            sizes.append(batch.cost)
    return sizes, latencies


# A worker and a model, of which each gets through 50 a millisecond.
OVERLAPPING = [(1, 0.02), (2, 0.02)]


def test_a_lone_request_waits_for_nothing():
    _, latencies = simulate(lambda now: [50] * (now % 200 == 0), OVERLAPPING)
    assert set(latencies) == {5}


@pytest.mark.parametrize("target", [50, 100, 400])
def test_at_half_the_top_rate_batches_follow_the_target_even_after_a_burst(target):
    sizes, latencies = simulate(lambda now: [500] * 8 if now == 200 else [25], OVERLAPPING, target)
    assert max(latencies[-1000:]) < target
    assert mean(sizes[-5:]) == pytest.approx(25 * target / 4, rel=0.4)


def test_batches_that_cannot_overlap_do_not_pile_up_when_the_target_is_out_of_reach():
    slow = [(100, 0.05)]
    _, latencies = simulate(lambda _: [10], slow, until=10_000)
    _, one_at_a_time = simulate(lambda _: [10], slow, NEVER, until=10_000)
    assert max(latencies) < 1.6 * max(one_at_a_time)


def test_batches_outgrow_the_target_to_keep_up():
    sizes, latencies = simulate(lambda _: [45], OVERLAPPING, target=1)
    assert len(latencies) > 5800
    assert max(sizes) < MOST


def test_a_backlog_gets_full_batches_whatever_the_target_and_then_latency_recovers():
    def arrivals(now):
        return [500] * 80 if now == 1000 else [10]

    sizes, latencies = simulate(arrivals, OVERLAPPING, target=20)
    assert sizes.count(MOST) >= 9
    assert max(latencies[-1000:]) < 20


def busy_after(durations):
    """A queue with a batch that runs on, after equal ones that took this long; and the time."""
    queue, now = BatchQueue(100, MOST, 2), 0
    for duration in [*durations, None]:
        queue.add([Job(1000, now)])
        batch = queue.begin(1, now)
        if duration:
            queue.end(batch, now := now + duration)
    return queue, now


def test_an_extra_batch_waits_until_it_is_worth_its_fixed_cost():
    queue, now = busy_after([300] * 5)
    queue.add([Job(2900, now)])
    assert not queue.begin(1, now)
    queue.add([Job(200, now)])
    assert queue.begin(1, now).cost == 3100


@pytest.mark.parametrize(
    ("durations", "wait"), [([], 100), ([10] * 5, 100), ([10, 10, 60_000], 100), ([300] * 5, 600)]
)
def test_a_batch_that_is_held_up_is_passed_but_not_one_that_is_as_slow_as_all(durations, wait):
    queue, now = busy_after(durations)
    queue.add([Job(1, now)])
    assert not queue.begin(1, now + wait - 1)
    assert queue.begin(1, now + wait)

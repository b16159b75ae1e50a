"""Arms take turns on the same texts, so that a slow spell of the machine meets them all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Protocol

from benchmarks.arms import Arm, Results, Testbed
from wenliu.schemas.messages import Request

FRAMEWORKS = ("quix", "faststream")
BATCHES = (1000, 4000, 16_000)
_WARM_UP = 50


class Timed(Protocol):
    async def run(self, requests: Sequence[Request]) -> tuple[float, Results]: ...


@dataclass(frozen=True)
class Setup:
    """One way to run a model in a framework."""

    framework: str
    batch: int
    triton: bool = False

    def __str__(self) -> str:
        return f"{self.framework}-{self.batch}" + "-triton" * self.triton

    async def start(self, testbed: Testbed, model: str, *folder: object, name: str = "") -> Arm:
        """Returns once it answers, as many that start at once would starve the broker."""
        command = "benchmarks.peers", self.framework, self.batch, model, *folder
        arm = await testbed.start(f"{name or model}-{self}", *command, triton=self.triton)
        await arm.run(as_requests(["很好"], ["sentiment"]))
        return arm


IN_PROCESS = [Setup(framework, batch) for framework in FRAMEWORKS for batch in BATCHES]
# The API sends Triton the same calls for any batch above this one.
ON_TRITON = [Setup(framework, 4000, triton=True) for framework in FRAMEWORKS]


@dataclass(frozen=True)
class Rounds:
    """Every round has new texts, so that no arm can gain by remembering the last."""

    texts: Iterator[str]
    tasks: Sequence[str]
    messages: int
    count: int

    async def ranked(self, arms: Mapping[Setup, Arm]) -> list[Setup]:
        """The cheapest first, by a trial that does not count towards any figure."""
        await self._warm_up(arms)
        requests = self._next(self.messages // 2)
        seconds = {setup: (await arm.run(requests))[0] for setup, arm in arms.items()}
        print(" ", "trial", {str(setup): round(len(requests) / s) for setup, s in seconds.items()})
        return sorted(arms, key=seconds.__getitem__)

    async def rates(
        self,
        arms: Mapping[str, Timed],
        check: Callable[[Mapping[str, Results]], None] = lambda _: None,
    ) -> dict[str, int]:
        """Each arm's median of messages per CPU-second. `check` sees each round's results."""
        await self._warm_up(arms)
        rates, results = defaultdict(list), {}
        for _ in range(self.count):
            requests = self._next(self.messages)
            for name, arm in arms.items():
                seconds, results[name] = await arm.run(requests)
                rates[name].append(len(requests) / seconds)
            check(results)
            print(" ", "round", {name: round(each[-1]) for name, each in rates.items()})
        return {name: round(median(each)) for name, each in rates.items()}

    async def _warm_up(self, arms: Mapping[object, Timed]) -> None:
        requests = self._next(_WARM_UP)
        for arm in arms.values():
            await arm.run(requests)

    def _next(self, size: int) -> list[Request]:
        return as_requests(islice(self.texts, max(size, 1)), self.tasks)


def as_requests(texts: Iterable[str], tasks: Sequence[str]) -> list[Request]:
    return [Request(text=text, id=number, tasks=list(tasks)) for number, text in enumerate(texts)]

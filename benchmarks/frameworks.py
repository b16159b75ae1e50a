"""Our worker beside our own models in other frameworks, which compares the stream paths alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from benchmarks.arms import Arm, Results, Testbed
from benchmarks.floor import Floor
from benchmarks.rounds import FRAMEWORKS, IN_PROCESS, ON_TRITON, Rounds, Setup
from wenliu.schemas.errors import WenliuError

# A probability that lies on a threshold may fall either way in another batch.
_LEAST_AGREEMENT = 0.999


@dataclass(frozen=True)
class Frameworks:
    ours: Mapping[str, Arm]
    peers: Mapping[Setup, Arm]
    floor: Floor

    @classmethod
    async def start(cls, testbed: Testbed, ours: Mapping[str, Arm], floor: Floor) -> Self:
        peers = {setup: await setup.start(testbed, "wenliu") for setup in IN_PROCESS + ON_TRITON}
        return cls(ours, peers, floor)

    async def compare(self, rounds: Rounds) -> dict[str, Any]:
        ranked = await rounds.ranked(self.peers)
        best = {name: next(s for s in ranked if s.framework == name) for name in FRAMEWORKS}
        peers = {name: self.peers[setup] for name, setup in best.items()}
        rates = await rounds.rates({**self.ours, **peers, "floor": self.floor}, require_agreement)
        return {
            **rates,
            "tuned_peer": max(rates[name] for name in FRAMEWORKS),
            "setups": {name: str(setup) for name, setup in best.items()},
        }


def require_agreement(results: Mapping[str, Results]) -> None:
    expected = _answers(results["wenliu"])
    for name, found in results.items():
        answers = _answers(found)
        share = fmean(answers.get(key) == answer for key, answer in expected.items())
        if share < _LEAST_AGREEMENT:
            raise WenliuError(f"{name} gives only {share:.2%} of wenliu's answers.")


def _answers(results: Results) -> dict[tuple[int, str], object]:
    return {
        (result["id"], result["task"]): result.get("label")
        or [(error["start"], error["kind"]) for error in result.get("errors", ())]
        for result in results
    }

"""Have the LLM label a sheet's blank rows, within a budget."""

import random
from collections.abc import Callable, Collection, Iterator, Sequence

from wenliu.labelling.journal import Journal
from wenliu.labelling.labels import label_in
from wenliu.labelling.llm import Llm, Refused
from wenliu.labelling.sheet import Sheet
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import Unavailable, WenliuError, needs_extra

# After so many failures in succession, the fault is not in the texts, which come in random order.
_MOST_IN_SUCCESSION = {Refused: 50, Unavailable: 3}


class Labeller:
    """`answers` and `failures` hold what was done so far, however `run` ends."""

    def __init__(
        self, sheet: Sheet, labels: Collection[str], journal: Journal, budget: int | None
    ) -> None:
        self._labels, self._journal, self._budget = labels, journal, budget
        self._known = sheet.labels()
        self._verbatim = {entry.text: entry.verbatim for entry in sheet.entries if entry.text}
        blank = [text for text in self._verbatim if text not in self._known]
        self.answers = {
            text: said for text, said in journal.recall(blank).items() if said in labels
        }
        self.failures: dict[str, Refused | Unavailable] = {}
        self._in_succession: list[type[WenliuError]] = []
        self._waiting = [text for text in blank if text not in self.answers]
        random.Random(0).shuffle(self._waiting)
        self.to_ask = len(self._waiting)
        if budget is not None:
            self.to_ask = max(min(self.to_ask, budget - len(sheet.answered) - len(self.answers)), 0)

    async def run(self, llm: Llm, concurrency: int, advance: Callable[[], object]) -> None:
        async def ask_each(texts: Iterator[str]) -> None:
            for text in texts:
                await self._ask(llm, text)
                advance()

        for texts in map(iter, self._rounds()):
            await all_or_first_error(ask_each(texts) for _ in range(concurrency))

    def _rounds(self) -> Iterator[Sequence[str]]:
        """Each is chosen once the one before is answered."""
        waiting, left = self._waiting, self.to_ask
        if left in (0, len(waiting)):
            yield waiting[:left]
            return
        with needs_extra("label", "--budget"):
            from wenliu.labelling.picking import Picker  # slow to import
        picker = Picker(list(self._verbatim), self._budget or left)
        while left:
            # Sorted, so that the order in which answers came does not change the choice.
            picked = picker.pick(waiting, dict(sorted((self._known | self.answers).items())), left)
            yield picked
            asked = set(picked)
            waiting, left = [text for text in waiting if text not in asked], left - len(picked)

    async def _ask(self, llm: Llm, text: str) -> None:
        try:
            if not (label := label_in(await llm.answer(self._verbatim[text]), self._labels)):
                raise Refused("The LLM's answer is not one of the labels.")
        except (Refused, Unavailable) as error:
            self.failures[text] = error
            self._in_succession.append(kind := type(error))
            if (count := self._in_succession.count(kind)) >= _MOST_IN_SUCCESSION[kind]:
                raise kind(f"Stopped after {count} texts in a row got no label. {error}") from None
        else:
            self._journal.record(text, label)
            self.answers[text] = label
            self._in_succession.clear()

"""A list that is kept on disk."""

import pickle
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """Append everything, then read it back. The file has no name, so nothing is left behind."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file, self._length = TemporaryFile(), 0  # noqa: SIM115
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        pickle.dump(item, self._file)
        self._length += 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        with self._file as file:
            file.seek(0)
            yield from (pickle.load(file) for _ in range(self._length))

"""Notice when another version of a model has become a repository's newest."""

from contextlib import suppress
from pathlib import Path

from wenliu.engines import model_folders, versions
from wenliu.schemas.errors import WenliuError


class RepositoryWatch:
    def __init__(self, repository: Path) -> None:
        self._repository = repository
        self._seen: dict[Path, tuple[Path, int, int]] = {}

    def changes(self) -> list[Path]:
        """Each newest `model.pt` that is not the one of the last call; at first, all of them."""
        changed, folders = [], []
        with suppress(OSError, WenliuError):  # files may go while they are listed
            folders = model_folders(self._repository)
        for folder in folders:
            with suppress(OSError, IndexError):
                file = folder / str(versions(folder)[-1]) / "model.pt"
                status = file.stat()  # a deleted version's number is used again
                if self._seen.get(folder) != (now := (file, status.st_mtime_ns, status.st_size)):
                    self._seen[folder] = now
                    changed.append(file)
        return changed

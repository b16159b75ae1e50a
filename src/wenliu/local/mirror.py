"""The repository that a local Triton polls: a copy of the newest version of each model.

In the user's own, Triton would take every folder for a model, and meet half-written files.
"""

import logging
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

log = logging.getLogger(__name__)

# Readiness is not strict, or it would be off while a version loads.
POLLING = "--model-control-mode=poll", "--repository-poll-secs=1", "--strict-readiness=false"


class Mirror:
    def __init__(self, scratch: Path) -> None:
        self.repository = scratch / "models"
        self.repository.mkdir()

    def update(self, files: Iterable[Path]) -> None:
        """Each is a `model.pt`. One that cannot be read does not replace the one in service."""
        for file in files:
            try:
                self._replace(file)
            except OSError as error:
                log.warning("%s is not served. %s.", file, error.strerror or error)

    def _replace(self, file: Path) -> None:
        version, folder = file.parents[:2]
        target = self.repository / folder.name
        with tempfile.TemporaryDirectory(dir=self.repository.parent) as scratch:
            staged = Path(scratch, "new")
            (staged / version.name).mkdir(parents=True)
            shutil.copyfile(folder / "config.pbtxt", staged / "config.pbtxt")
            copy = shutil.copyfile(file, staged / version.name / file.name)
            if target.exists():
                if not zipfile.is_zipfile(copy):
                    raise OSError("It is not a whole TorchScript model")
                target.rename(Path(scratch, "old"))
            staged.rename(target)

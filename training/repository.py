"""Where an export writes in a model repository. Asking needs no torch, which is slow to load."""

from pathlib import Path
from tempfile import TemporaryFile

from wenliu.schemas.errors import WenliuError


def staging_host(repository: Path) -> Path:
    return next((config.parent for config in repository.glob("*/config.pbtxt")), repository)


def check_writable(repository: Path, models: str) -> None:
    """Refuse now what would otherwise fail after all the training. `models` is a glob pattern."""
    folder = repository
    try:
        places = (staging_host(repository), repository, *repository.absolute().parents)
        nearest = [place for place in places if place.exists() or place.is_symlink()]
        for folder in [*nearest[: 2 if repository.exists() else 1], *repository.glob(models)]:
            TemporaryFile(dir=folder).close()
    except OSError as error:
        raise WenliuError(f"Cannot write to {folder}: {error.strerror}.") from None

"""Download the public data sets, check them, and write them as `datasets` reads them."""

import gzip
import hashlib
import io
import tomllib
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import pooch

from wenliu.files.output import write_whole
from wenliu.schemas.errors import WenliuError, needs_extra
from wenliu.training.datasets import Row
from wenliu.training.downloads import libime, readers, support

READERS = vars(readers) | vars(support) | vars(libime)

pooch.get_logger().setLevel("WARNING")


@dataclass(frozen=True)
class Upstream:
    url: str  # or package:NAME/PATH, for a file that is published inside a Python package
    sha256: str | None = None
    members: str | None = None
    members_sha256: str | None = None


@dataclass(frozen=True)
class Split:
    reader: str
    files: tuple[Upstream, ...]
    rows_sha256: str | None = None


def catalogue(names: Sequence[str] = ()) -> dict[str, Split]:
    """The splits of the named data sets, or of all of them."""
    listed = tomllib.loads(files(__name__).joinpath("catalogue.toml").read_text("utf-8"))
    splits = msgspec.convert(listed, dict[str, Split])
    known = dict.fromkeys(name.partition("/")[0] for name in splits)
    if unknown := [name for name in names if name not in known]:
        raise WenliuError(f"No data set is called {unknown[0]}. They are: {', '.join(known)}.")
    return {name: one for name, one in splits.items() if name.partition("/")[0] in (names or known)}


def file_name(split_name: str) -> str:
    return split_name if "." in split_name else f"{split_name}.jsonl.gz"


def download(split: Split, file: Path, mirror: str | None = None) -> str:
    """Write the file, whole or not at all, and say what it holds."""
    contents = {
        name: content for one in split.files for name, content in _checked(one, mirror).items()
    }
    try:
        read = READERS[split.reader](contents)
        content, outcome = (read, "written") if isinstance(read, bytes) else _packed([*read], split)
    except (ValueError, LookupError) as error:
        raise WenliuError(f"{split.files[0].url} is not in its known format: {error!r}") from None
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, content)
    return outcome


def _packed(rows: Sequence[Row], split: Split) -> tuple[bytes, str]:
    if not rows:
        raise WenliuError(f"{split.files[0].url} holds no rows.")
    lines, outcome = msgspec.json.Encoder().encode_lines(rows), f"{len(rows):,} rows"
    if split.rows_sha256 not in (None, hashlib.sha256(lines).hexdigest()):
        outcome += ", which are not exactly those that the shipped models saw"
    return gzip.compress(lines, 6, mtime=0), outcome


def _checked(upstream: Upstream, mirror: str | None) -> dict[str, bytes]:
    content = _fetch(upstream.url, upstream.sha256, mirror)
    if upstream.members is None:
        return {upstream.url: content}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = sorted(n for n in archive.namelist() if fnmatchcase(n, upstream.members))
            members = {name: archive.read(name) for name in names}
    except zipfile.BadZipFile as error:
        raise WenliuError(f"{upstream.url} is not a sound zip archive: {error}.") from None
    _verified(upstream.url, b"".join(members.values()), upstream.members_sha256)
    return members


def _verified(url: str, content: bytes, expected: str | None) -> bytes:
    if expected and (found := hashlib.sha256(content).hexdigest()) != expected:
        raise WenliuError(f"{url} has changed or was damaged: SHA-256 {found}, not {expected}.")
    return content


@lru_cache(maxsize=1)  # neighbouring splits often share one archive
def _fetch(url: str, sha256: str | None, mirror: str | None) -> bytes:
    if url.startswith("package:"):
        return _verified(url, _packaged(url.removeprefix("package:")), sha256)
    if mirror:
        url = f"{mirror.rstrip('/')}/{url.partition('://')[2]}"
    try:
        with TemporaryDirectory() as folder:
            return Path(pooch.retrieve(url, sha256, "file", folder)).read_bytes()
    except (OSError, ValueError) as error:
        raise WenliuError(f"Cannot download {url}: {error}") from None


def _packaged(path: str) -> bytes:
    """Read without importing the package, which would load its models."""
    package, _, inner = path.partition("/")
    with needs_extra("data", "This data set"):
        if not (spec := find_spec(package)) or not spec.origin:
            raise ModuleNotFoundError(name=package)
    return Path(spec.origin).parent.joinpath(inner).read_bytes()

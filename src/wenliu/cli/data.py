"""`wenliu data`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wenliu.schemas.errors import WenliuError, needs_extra

FOLDER = typer.Option(exists=True, file_okay=False, help="The folder that `wenliu data` wrote.")


def data(
    names: Annotated[list[str] | None, typer.Argument(help="Data sets. Default: all.")] = None,
    data: Annotated[Path, typer.Option(file_okay=False, help="Where to write.")] = Path("data"),
    mirror: Annotated[
        str | None, typer.Option(help="Fetch https://HOST/PATH from this URL + /HOST/PATH.")
    ] = None,
) -> None:
    """Download the public data sets and check their hashes. Files already there are kept."""
    with needs_extra("data", "Downloading"):
        from wenliu.training.downloads import catalogue, download, file_name

    failures = 0
    for name, split in catalogue(names or ()).items():
        file = data / file_name(name)
        try:
            outcome = "kept" if file.exists() else download(split, file, mirror)
            print(f"{name}: {outcome}", flush=True)
        except (WenliuError, OSError) as error:
            failures += 1
            print(f"{name}: {error}", file=sys.stderr)
    if failures:
        raise WenliuError(f"{failures} of the files are missing. Run this again to retry them.")

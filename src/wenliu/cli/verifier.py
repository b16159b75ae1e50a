"""`wenliu export-verifier`."""

from pathlib import Path
from typing import Annotated

import typer

from wenliu.schemas.errors import needs_extra
from wenliu.training.hub import CHINESE_BERT


def export_verifier(
    model_repo: Annotated[
        Path, typer.Option(file_okay=False, help="Gets the shipped models too, if it lacks them.")
    ],
    language_model: Annotated[
        str, typer.Option(help="A Chinese BERT or BERT corrector: a hub name, or a folder.")
    ] = CHINESE_BERT,
) -> None:
    """Export the second stage of typo detection, which --verify-typos uses."""
    with needs_extra("train", "Exporting the verifier"):
        from wenliu.training.export import add_shipped_models
        from wenliu.training.typo import verifier
        from wenliu.training.typo.bert import Bert

    bert, adapter = Bert(language_model), verifier.Adapter.shipped()
    add_shipped_models(model_repo)
    folder = verifier.export_verifier(bert, adapter, model_repo)
    print(f"Wrote {folder}. Use it with: --model-repo {model_repo} --verify-typos")

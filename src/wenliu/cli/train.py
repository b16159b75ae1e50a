"""`wenliu train`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from wenliu.schemas.errors import WenliuError, needs_extra
from wenliu.schemas.messages import Language
from wenliu.settings import FileSettings

Recipe = Literal[
    "question_zh",
    "question_en",
    "sentiment_zh",
    "sentiment_en",
    "aspect_zh",
    "typo_zh",
    "typo_verifier_zh",
]
_OWN, _SHIPPED = "Your own data", "A shipped model"


def train(
    files: FileSettings,
    recipe: Annotated[Recipe | None, typer.Argument(help="A shipped model to rebuild.")] = None,
    model_repo: Annotated[
        Path, typer.Option(file_okay=False, help="The model is added here, as its next version.")
    ] = Path("models"),
    task: Annotated[
        str | None,
        typer.Option(help="A new task's name, or a shipped one to adapt.", rich_help_panel=_OWN),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(help="Texts with labels; for typo, clean or corrected.", rich_help_panel=_OWN),
    ] = None,
    label_field: Annotated[
        str | None, typer.Option(help="The column of labels or corrections.", rich_help_panel=_OWN)
    ] = None,
    lang: Annotated[
        Language | None, typer.Option(help="Default: that of most rows.", rich_help_panel=_OWN)
    ] = None,
    dictionary: Annotated[
        Path | None, typer.Option(help="Words to keep whole, one a line.", rich_help_panel=_OWN)
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="What `wenliu data` wrote.", rich_help_panel=_SHIPPED)
    ] = None,
    work: Annotated[
        Path, typer.Option(help="Checkpoints, from which a run resumes.", rich_help_panel=_SHIPPED)
    ] = Path("build/training"),
) -> None:
    """Train on your own file (--task, --file), or rebuild a shipped model (RECIPE, --data)."""
    with needs_extra("train", "Training"):
        if recipe and data and not (task or file):
            (work / recipe).mkdir(parents=True, exist_ok=True)
            import_module(f"wenliu.training.recipes.{recipe}").build(
                data, model_repo, work / recipe
            )
            print(f"Exported {model_repo / recipe}.")
        elif task and file and not (recipe or data):
            from wenliu.training.custom.own_file import OwnFile

            OwnFile(task, file, files, label_field, lang, dictionary).train(model_repo)
        else:
            raise WenliuError(
                "Give either --task NAME and --file FILE, or a RECIPE and --data DIR."
            )

"""`wenliu train`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from wenliu.schemas.errors import WenliuError, needs_extra
from wenliu.schemas.messages import Language
from wenliu.settings import FileSettings
from wenliu.training.repository import check_writable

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
        typer.Option(help="Texts and labels; for typo, clean or corrected.", rich_help_panel=_OWN),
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
    multi_label: Annotated[
        bool,
        typer.Option("--multi-label", help="A cell may list several.", rich_help_panel=_OWN),
    ] = False,
    abstain: Annotated[
        bool,
        typer.Option("--abstain", help="Skip a text that fits no label.", rich_help_panel=_OWN),
    ] = False,
    teacher: Annotated[
        str | None,
        typer.Option(
            help="A pretrained encoder's name or folder, or `none`. Default: one is downloaded.",
            rich_help_panel=_OWN,
        ),
    ] = None,
    doubts: Annotated[
        int, typer.Option(min=0, help="List this many doubtful labels.", rich_help_panel=_OWN)
    ] = 20,
    force: Annotated[
        bool,
        typer.Option("--force", help="Export even a worse version.", rich_help_panel=_OWN),
    ] = False,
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
            check_writable(model_repo, recipe)
            (work / recipe).mkdir(parents=True, exist_ok=True)
            import_module(f"wenliu.training.recipes.{recipe}").build(
                data, model_repo, work / recipe
            )
            print(f"Exported {model_repo / recipe}.")
        elif task and file and not (recipe or data):
            from wenliu.training.custom.own_file import OwnFile

            options = label_field, lang, dictionary, teacher, multi_label, abstain
            OwnFile(task, file, files, *options).train(model_repo, force, doubts)
        else:
            raise WenliuError(
                "Give either --task NAME and --file FILE, or a RECIPE and --data DIR."
            )

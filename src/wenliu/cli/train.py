"""`wenliu train`."""

import re
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from wenliu.schemas.errors import WenliuError, needs_extra
from wenliu.schemas.messages import DEAD_LETTER, INPUT, Language
from wenliu.settings import FileSettings

Recipe = Literal[
    "question_zh", "question_en", "sentiment_zh", "sentiment_en", "typo_zh", "typo_verifier_zh"
]
_OWN, _SHIPPED = "Your own data", "A shipped model"
# A frequency and a tag, as in jieba's own dictionaries, but not the end of "iPhone 15 pro".
_JIEBA_COLUMNS = re.compile(r"(?<=[^ -~])\s+\d+(\s+[a-z]+)?$|\s+\d+\s+(n[a-z]{0,3}|eng)$")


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
            _train_own(task, file, files, label_field, lang, dictionary, model_repo)
        else:
            raise WenliuError(
                "Give either --task NAME and --file FILE, or a RECIPE and --data DIR."
            )


def _train_own(
    task: str,
    file: Path,
    files: FileSettings,
    label_field: str | None,
    lang: Language | None,
    dictionary: Path | None,
    repository: Path,
) -> None:
    """Everything is checked before torch, which is slow to load, is imported."""
    from wenliu.files import read_examples, read_terms
    from wenliu.training.custom.examples import in_one_language, prepare

    reserved = (INPUT, DEAD_LETTER, "typo_verifier")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", task) or task in reserved:
        raise WenliuError(
            "A task names a topic: use ASCII letters, digits, - and _, "
            f"and none of {', '.join(reserved)}."
        )
    words = [_JIEBA_COLUMNS.sub("", term) for term in read_terms(dictionary)] if dictionary else []
    answer = "corrected" if task == "typo" else "label"
    required = ("text", answer) if label_field or task != "typo" else ("text",)
    columns = {"text": files.text_field, answer: label_field}
    rows = read_examples(file, required, columns, files.encoding)
    if task == "typo":
        _, rows = in_one_language(file, rows, "zh")
        from wenliu.training.custom.typo import adapt_typo_model

        trained = adapt_typo_model(file, rows, words)
    else:
        examples = prepare(file, rows, lang)
        if words and examples.lang != "zh":
            raise WenliuError("--dictionary is for Chinese; English is cut at its spaces.")
        from wenliu.training.custom.classifier import train_classifier

        trained = train_classifier(task, examples, words)
    from wenliu.training.custom.release import release

    release(trained, file, repository)

"""Command-line options from settings classes, so that each option is declared once."""

import inspect
import os
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import SecretStr, ValidationError
from pydantic.fields import FieldInfo

from wenliu.schemas.errors import WenliuError
from wenliu.settings import CONFIG_VARIABLE, Settings, read_config

_CONFIG = inspect.Parameter(
    "config",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        Path | None, typer.Option(envvar=CONFIG_VARIABLE, help="A TOML file of options.")
    ],
)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter of a `Settings` type by an option for each of its fields.

    Secrets get no option, as other users of the machine can read a command line.
    """
    parameters = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in parameters if _is_settings(p.annotation)}
    options = [
        _option(name, field, group)
        for group in groups.values()
        for name, field in group.model_fields.items()
        if SecretStr not in get_args(field.annotation)
    ]

    @wraps(command)
    def run(**arguments: Any) -> None:
        if config := arguments.pop(_CONFIG.name, None):
            _use_config(config)
        given = {option.name: arguments.pop(option.name) for option in options}
        command(**arguments, **{name: _build(group, given) for name, group in groups.items()})

    expanded = (
        [p.replace(kind=p.KEYWORD_ONLY) for p in parameters if p.name not in groups]
        + [_CONFIG] * bool(groups)
        + options
    )
    run.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return run


def _use_config(path: Path) -> None:
    """It may hold other commands' options, but none that no command has."""
    os.environ[CONFIG_VARIABLE] = str(path)
    known = set(_names(Settings))
    for name in sorted(read_config().keys() - known):
        hint = "".join(f" Is it {each}?" for each in get_close_matches(name, known, 1))
        raise WenliuError(f"{path}: there is no option {name}.{hint}")


def _names(group: type[Settings]) -> Iterator[str]:
    yield from group.model_fields
    for narrower in group.__subclasses__():
        yield from _names(narrower)


def _is_settings(annotation: object) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, Settings)


def _option(name: str, field: FieldInfo, group: type[Settings]) -> inspect.Parameter:
    default = None if field.default in (None, [], False) else f"Default: {field.default}."
    option = typer.Option(
        help=" ".join(filter(None, [field.description, default])),
        rich_help_panel=group.__doc__,
    )
    annotation = Annotated[_plain(field.annotation) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _plain(annotation: Any) -> Any:
    """The type without its `| None` and its constraints, which pydantic checks."""
    if annotation in (str, int, float, bool, Path) or get_origin(annotation) in (list, Literal):
        return annotation
    return _plain(get_args(annotation)[0])


def _build(group: type[Settings], given: dict[str, Any]) -> Settings:
    values = {name: given.get(name) for name in group.model_fields}
    try:
        return group(**{name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        for name in map(str, problem["loc"][:1]):
            message = f"--{name.replace('_', '-')} (WENLIU_{name.upper()}): {message}"
        raise WenliuError(f"{message}.") from None

"""The arguments that several commands take, and the options that are made from settings."""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_vocalclust import settings
from napari_vocalclust.formats.hints import CHOICES, ROLES

# The jobs say themselves what cannot be read, and pass over one such recording among many.
argument = partial(typer.Argument, readable=False)
option = partial(typer.Option, readable=False)


def choice(choices: Collection[str], help: str, **more: Any) -> Any:
    """An option that takes "Zebra finch" and "zebra-finch" for zebra_finch."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    def parse(text: str) -> str:
        for name in choices:
            if letters(name) == letters(text):
                return name
        raise typer.BadParameter(f"{text!r} is not one of: {', '.join(choices)}.")

    return option(parser=parse, metavar="|".join(choices), help=help, **more)


def output_option(metavar: str, help: str) -> Any:
    return option("-o", "--output", metavar=metavar, help=help)


Audio = Annotated[list[Path], argument(metavar="AUDIO", help="Recordings, or folders to search")]
ProjectPath = Annotated[Path, argument(metavar="P.vocalclust")]
Overwrite = Annotated[bool, option("--overwrite", help="Replace the output if it exists")]
LabelingName = Annotated[str | None, option(metavar="NAME", help="Whose labels (default: the labeling edited last)")]
GivenSegments = Annotated[Path | None, option(metavar="FILE|FOLDER", help="Use the boundaries in these annotations")]
LabelColumn = Annotated[str | None, option(metavar="NAME", help="The annotations' column or TextGrid tier of labels")]
Encoding = Annotated[
    str | None, option(metavar="NAME", help="The text encoding of files that are not Unicode, such as cp1252")
]
Columns = Annotated[
    str | None,
    option(
        metavar="start=NAME,...",
        help=f"What a table's columns hold, by name or number: {', '.join(ROLES)}. Also "
        + ", ".join(f"{name}={'|'.join(choices)}" for name, choices in CHOICES.items()),
    ),
]
NoMeasurements = Annotated[bool, option("--no-measurements", help="Leave the measurements out of the CSV")]
BoutGap = Annotated[float, option(metavar="S", help="A longer silence ends a bout")]
Assets = Annotated[Path | None, option(metavar="FOLDER", help="Also save each figure, and each table as CSV, here")]
FigureFormat = Annotated[str, choice(settings.FIGURE_FORMATS, "Of the saved figures")]

Command = Callable[..., None]


def with_settings(declared: Iterable[settings.Option]) -> Callable[[Command], Command]:
    """Give a command an option for each setting. Its `**options` get only those that the user gave."""
    added = {setting.name: _parameter(setting) for setting in declared}

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(**values: Any) -> None:
            function(**{name: value for name, value in values.items() if name not in added or value is not None})

        *own, _ = inspect.signature(function).parameters.values()
        command.__signature__ = inspect.Signature([*own, *added.values()])  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(setting: settings.Option) -> inspect.Parameter:
    default = "automatic" if setting.default is None else f"{setting.default} {setting.unit}".strip()
    help = f"{setting.help} (default: {default})"
    if setting.type is bool:
        flag = setting.name.replace("_", "-")
        described = option(f"--{flag}/--no-{flag}" if setting.default else f"--{flag}", help=setting.help)
    elif setting.choices:
        described = choice(setting.choices, help)
    else:
        described = option(metavar=(setting.unit.split() or ["VALUE"])[0].upper(), help=help)
    annotation = Annotated[setting.type | None, described]  # type: ignore[name-defined]
    return inspect.Parameter(setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

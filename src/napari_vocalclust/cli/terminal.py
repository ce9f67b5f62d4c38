"""What the commands share: options from settings, progress bars and notes."""

import argparse
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from napari_vocalclust.common.progress import Progress
from napari_vocalclust.settings import Option

Commands = Any
"""What `ArgumentParser.add_subparsers` returns."""


def add_command(
    commands: Commands, name: str, handler: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    """The handler's docstring is the command's help."""
    parser = commands.add_parser(name, help=handler.__doc__, description=handler.__doc__)
    parser.set_defaults(handler=handler)
    return parser


def add_output(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help=help)
    parser.add_argument("--overwrite", action="store_true", help="Replace the output if it exists")


def add_label_column(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label-column", metavar="NAME", help="The annotations' column or TextGrid tier of labels")
    add_encoding(parser)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", metavar="NAME", help="The text encoding of files that are not Unicode, such as cp1252"
    )


def add_options(parser: argparse.ArgumentParser, options: Iterable[Option]) -> None:
    """An option that is not given stays out of the parsed arguments, so a preset can supply it."""
    group = parser.add_argument_group("settings")
    for option in options:
        flag = "--" + option.name.replace("_", "-")
        if option.type is bool:
            group.add_argument(flag, action="store_true", default=argparse.SUPPRESS, help=option.help)
            continue
        default = "automatic" if option.default is None else f"{option.default} {option.unit}".strip()
        group.add_argument(
            flag,
            type=_choice(option.choices) if option.choices else option.type,
            choices=option.choices or None,
            default=argparse.SUPPRESS,
            metavar=None if option.choices else (option.unit.split() or ["VALUE"])[0].upper(),
            help=f"{option.help} (default: {default})".replace("%", "%%"),
        )


def _choice(choices: Iterable[str]) -> Callable[[str], str]:
    """Take "Zebra finch" and "zebra-finch" for zebra_finch."""
    spelt = {"".join(filter(str.isalnum, choice)): choice for choice in choices}
    return lambda text: spelt.get("".join(filter(str.isalnum, text.lower())), text)


def given_options(arguments: argparse.Namespace, options: Iterable[Option]) -> dict[str, Any]:
    return {option.name: getattr(arguments, option.name) for option in options if option.name in arguments}


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar with the time left; in a log, one line for each step."""
    from tqdm import tqdm

    bar = tqdm(leave=False, disable=None, bar_format="{desc}")
    current = None

    def show(step: str, done: int, total: int) -> None:
        nonlocal current
        if step != current:
            current = step
            if bar.disable:
                print(f"{step}...", file=sys.stderr)
            bar.bar_format = "{desc} {percentage:3.0f}%|{bar}| {remaining} left" if total else "{desc}..."
            bar.desc = step
            bar.reset(total)
        bar.update(done - bar.n)

    with bar:
        yield show


def quoted(path: Path) -> str:
    """For a command that the user may paste. Double quotes suit both of Windows' shells."""
    if sys.platform == "win32":
        return str(path) if re.fullmatch(r"[\w.:\\/-]+", str(path)) else f'"{path}"'
    return shlex.quote(str(path))


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)

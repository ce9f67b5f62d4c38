"""`vocalclust`: parse the arguments, run one command, and turn errors into messages."""

import argparse
import gc
import sys
from collections.abc import Sequence

from napari_vocalclust.cli import evaluating, exchanging, running, viewing
from napari_vocalclust.errors import VocalclustError

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vocalclust", description="Sort animal vocalizations into types. New here? Try: vocalclust demo"
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (viewing, running, exchanging, evaluating):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parsed = parser().parse_args(arguments)
    try:
        parsed.handler(parsed)
    except VocalclustError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Nothing was lost.", file=sys.stderr)
        return INTERRUPTED
    return 0


def process() -> int:
    """`main` as a whole process. Searching the libraries' objects for garbage would be a fifth of a short run."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return main()
    finally:
        gc.freeze()

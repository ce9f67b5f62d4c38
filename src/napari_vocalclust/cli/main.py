"""`vocalclust`: parse the arguments, run one command, and turn errors into messages."""

import argparse
import gc
import signal
import sys
from collections.abc import Sequence

from napari_vocalclust.cli import evaluating, exchanging, running, viewing
from napari_vocalclust.cli.streams import forgiving_streams
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.interrupts import Stopper, stopped_by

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
    return _command(arguments)


def process() -> int:
    """`main` as a whole process. Searching the libraries' objects for garbage would be a fifth of a short run."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return _command(None, signal.SIG_IGN)  # a signal while Python shuts down must not change the exit status
    finally:
        gc.freeze()


def _command(arguments: Sequence[str] | None, afterwards: signal.Handlers | None = None) -> int:
    stopper, saved = Stopper(), False
    with forgiving_streams(), stopped_by(stopper, afterwards):
        try:
            try:
                parsed = parser().parse_args(arguments)
                parsed.handler(parsed)
            finally:
                saved, stopper.too_late = stopper.too_late, True
        except VocalclustError as error:
            print(f"Error: {error}", file=sys.stderr)
            return 1
        except BaseException as error:
            if not (stopper.asked or isinstance(error, KeyboardInterrupt)):  # libraries may turn it into another error
                raise
            print("Stopped." if saved else "Stopped. Nothing was lost.", file=sys.stderr)
            return INTERRUPTED
    return 0

"""`vocalclust`: parse the arguments, run one command, and turn errors into messages."""

import gc
import signal
import sys
from collections.abc import Sequence

import typer

from napari_vocalclust.cli.commands import app
from napari_vocalclust.cli.terminal import forgiving_streams
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.interrupts import Stopper, stopped_by

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 200_000
LARGEST_REUSED = 31 * 2**20


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own. Returns its exit status."""
    return _command(arguments)


def process() -> int:
    """`main` as a whole process, which it may tune as a library must not. Each of the two saves a tenth of a run."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    bytes(LARGEST_REUSED)  # once it has freed this much, the C library reuses arrays' memory instead of returning it
    try:
        return _command(None, signal.SIG_IGN)  # a signal while Python shuts down must not change the exit status
    finally:
        gc.freeze()


def _command(arguments: Sequence[str] | None, afterwards: signal.Handlers | None = None) -> int:
    stopper, saved = Stopper(), False
    with forgiving_streams(), stopped_by(stopper, afterwards):
        try:
            try:
                command = typer.main.get_command(app)  # calling `app` would take over Ctrl+C and sys.excepthook
                given = sys.argv[1:] if arguments is None else arguments
                with command.make_context("vocalclust", list(given)) as context:
                    command.invoke(context)
            finally:
                saved, stopper.too_late = stopper.too_late, True
        except typer.Exit as done:  # after --help
            return done.exit_code
        except typer.TyperException as misuse:
            misuse.show()  # type: ignore[attr-defined]
            return misuse.exit_code
        except VocalclustError as error:
            print(f"Error: {error}", file=sys.stderr)
            return 1
        except BaseException as error:
            if not (stopper.asked or isinstance(error, KeyboardInterrupt)):  # libraries may turn it into another error
                raise
            print("Stopped." if saved else "Stopped. Nothing was lost.", file=sys.stderr)
            return INTERRUPTED
    return 0

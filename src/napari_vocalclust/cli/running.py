"""`vocalclust run` and `vocalclust label`."""

import argparse
import json
from pathlib import Path
from typing import Any

from napari_vocalclust.cli.terminal import (
    Commands,
    add_command,
    add_label_column,
    add_options,
    add_output,
    given_options,
    progress_bar,
    quoted,
    show_notes,
)
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.settings import DEVICES, PRESETS, RunSettings


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "run", run)
    _add_input(parser)
    add_output(parser, "P.vocalclust", "The project to make")
    parser.add_argument(
        "--learn-from",
        type=Path,
        metavar="FILE|FOLDER",
        help="Learn the segmenter from the recordings that these annotations cover",
    )
    parser.add_argument(
        "--clips",
        action="store_const",
        const="clips",
        dest="segmenter",
        default=argparse.SUPPRESS,
        help="Each file is one vocalization",
    )
    parser.add_argument("--preset", choices=PRESETS, help="The paper's recipe; other options override it")
    parser.add_argument(
        "--settings", type=Path, metavar="FILE.json", help="Settings by name; other options override them"
    )
    add_options(parser, RunSettings.options())

    parser = add_command(commands, "label", label)
    _add_input(parser)
    add_output(parser, "OUT.csv", "The table to write")
    parser.add_argument(
        "--from", dest="project", type=Path, required=True, metavar="P.vocalclust", help="The project to learn from"
    )
    parser.add_argument(
        "--labeling", metavar="NAME", help="Whose labels to learn from (default: the labeling edited last)"
    )
    parser.add_argument(
        "--classifier",
        choices=["best", "paper"],
        default="best",
        help="paper is 5 nearest neighbours on 100 principal components",
    )
    parser.add_argument("--channel", type=int, help="Counted from 1 (default: the project's)")
    parser.add_argument(
        "--device", type=str.lower, choices=DEVICES, help="Where Whisper models run (default: the project's)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, not on the local cores")


def _add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="Recordings, or folders to search")
    parser.add_argument("--segments", type=Path, metavar="FILE|FOLDER", help="Use the boundaries in these annotations")
    add_label_column(parser)


def run(arguments: argparse.Namespace) -> None:
    """Segment, embed and cluster recordings; the result is the labeling "auto"."""
    given = given_options(arguments, RunSettings.options())
    saved = _read_settings(arguments.settings) if arguments.settings else {}
    saved_preset = saved.pop("preset", None)
    options = PRESETS.get(arguments.preset or saved_preset, {}) | saved | given
    if "model" in given and options.get("segmenter") == "whisperseg" and "whisper" not in options.get("features", ""):
        options.setdefault("segmenter_model", options.pop("model"))  # the only model in use
    with progress_bar() as progress:
        from napari_vocalclust.workflow.run import run

        result = run(
            arguments.audio,
            arguments.output,
            segments=arguments.segments,
            learn_from=arguments.learn_from,
            label_column=arguments.label_column,
            encoding=arguments.encoding,
            overwrite=arguments.overwrite,
            progress=progress,
            **options,
        )
    print(f"{result} To proofread: vocalclust open {quoted(result.path)}", flush=True)
    show_notes(result.notes)


def label(arguments: argparse.Namespace) -> None:
    """Name the segments of new recordings, as a project's labeling would."""
    with progress_bar() as progress:
        from napari_vocalclust.workflow.label import label

        result = label(
            arguments.audio,
            arguments.project,
            arguments.output,
            labeling=arguments.labeling,
            segments=arguments.segments,
            label_column=arguments.label_column,
            encoding=arguments.encoding,
            classifier=arguments.classifier,
            channel=arguments.channel,
            device=arguments.device,
            scheduler=arguments.scheduler,
            overwrite=arguments.overwrite,
            progress=progress,
        )
    print(result, flush=True)
    show_notes(result.notes)


def _read_settings(path: Path) -> dict[str, Any]:
    refusal = f'{path} is not a settings file like {{"seed": 1}}'
    try:
        settings = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise VocalclustError(f"{refusal}: {error}") from error
    except RecursionError as error:
        raise VocalclustError(f"{refusal}: it is nested too deeply.") from error
    if not isinstance(settings, dict):
        raise VocalclustError(f"{refusal}: it must hold names and values between braces.")
    try:
        RunSettings.from_options(**settings)
    except VocalclustError as error:
        raise VocalclustError(f"In {path}: {error}") from error
    return settings

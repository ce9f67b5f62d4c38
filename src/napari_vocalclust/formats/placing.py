"""From a file's rows to samples and frequencies of their recordings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import counted, listed
from napari_vocalclust.formats.annotations import FREQUENCIES, ROUNDING_S, Annotations, UnclearError, row_error
from napari_vocalclust.formats.hints import PLAYED

LONGEST_WINDOW_S = 15
"""A detector's window may overhang the end of a recording by so much, or by the recording's length if that is more."""
FACTS = np.dtype([("rate", np.int64), ("frames", np.int64), ("channel", np.int64), ("expansion", float)])


def facts_of(recordings: Sequence[Recording]) -> Array:
    return np.array([(r.rate, r.frames, r.channel, r.expansion) for r in recordings], FACTS)


def place_rows(
    annotations: Annotations, place: Array, facts: Array, names: Sequence[str]
) -> tuple[pd.DataFrame, Array]:
    """The usable rows in real time, and their recording, start and stop. `place` is each one's recording, or -1."""
    keep = place >= 0
    keep[keep] = _on_channel(annotations, annotations.table[keep], facts["channel"][place[keep]])
    table, place = annotations.table[keep], place[keep]
    rate, frames, expansion = (facts[name][place] for name in ("rate", "frames", "expansion"))
    onset, offset = table["onset_s"].to_numpy(), table["offset_s"].to_numpy()
    slowed = slowing(annotations, expansion, onset >= frames / rate)
    per_second = np.ones(len(table)) if annotations.in_samples else rate / slowed
    with np.errstate(over="ignore"):
        first, last = onset * per_second, offset * per_second
        beyond_s, duration = (last - frames) * slowed / rate, frames * slowed / rate
    late = beyond_s > ROUNDING_S + 1e-9
    if (wrong := late & ((first >= frames) | (beyond_s > np.maximum(duration, LONGEST_WINDOW_S)))).any():
        at = wrong.argmax()
        ends = duration[at] + beyond_s[place == place[at]]
        end, name = duration[at] + beyond_s[at], names[place[at]]
        problem = f"it ends at {end:.10g} s, past the end of {name} ({duration[at]:.6g} s)"
        cause = _likely_cause(ends, duration[at], frames[at], expansion[at] / slowed[at])
        raise UnclearError(str(row_error(annotations.where, table.index[at], f"{problem}. {cause}")), annotations.path)
    if late.any():
        annotations.notes.append(
            f"clipped {counted(late.sum(), 'row')} at the end of the recording: {listed(table.index[late])}."
        )
    start = np.clip(np.rint(first), 0, frames - 1)
    stop = np.clip(np.rint(last), start + 1, frames)
    scale = rate if annotations.in_samples else slowed
    table = table.assign(onset_s=onset / scale, offset_s=np.where(late, frames / rate, offset / scale))
    if len(table) and (given := [name for name in FREQUENCIES if name in table]):
        table[given] = pd.DataFrame(_band(annotations, table, slowed, rate / 2), table.index, FREQUENCIES)[given]
    return table, np.stack([place, start, stop]).astype(np.int64)


def slowing(annotations: Annotations, expansion: Array, too_late: Array) -> Array:
    """How many of its seconds make one of the animal's, for each row. `too_late` rows cannot be in real time."""
    is_played = annotations.clock == PLAYED
    if not annotations.clock and not annotations.in_samples and (expansion != 1).any():
        is_played = too_late[expansion != 1].any()
        taken, other = ("the slowed file's", "real") if is_played else ("real", "file")
        annotations.notes.append(
            f"its times were taken as {taken} time. If they are not, give --columns clock={other}."
        )
    return expansion if is_played else np.ones(len(expansion))


def _band(annotations: Annotations, table: pd.DataFrame, slowed: Array, highest: Array) -> Array:
    """A box from 0 Hz to the top of the spectrogram, as Raven needs for a selection in time alone, is no band."""
    with np.errstate(over="ignore"):
        band = table.reindex(columns=FREQUENCIES).to_numpy(float) * slowed[:, None]
    band[~np.isfinite(band) | (band < 0)] = np.nan
    if annotations.bare_frequencies and (band > 0).any() and not (band > highest[:, None] / 1000).any():
        band *= 1000
        annotations.notes.append(
            "its frequencies were taken as kHz. If they are not, give --columns frequency_unit=Hz."
        )
    swapped = band[:, 0] > band[:, 1]
    band[swapped] = band[swapped, ::-1]
    band[(band[:, 0] == 0) & ((band[:, 1] >= highest - slowed) | (band[:, 1] == 0))] = np.nan
    return band


def _on_channel(annotations: Annotations, table: pd.DataFrame, channel: Array) -> Array:
    """Raven marks each channel apart. A table about one channel alone is used whichever is being analysed."""
    if not {"Selection", "Channel"} <= set(table):
        return np.ones(len(table), bool)
    marked = pd.to_numeric(table["Channel"], errors="coerce").to_numpy(float)
    other = (marked != channel) & ~np.isnan(marked)
    if other.any():
        channels = listed(f"{number:g}" for number in np.unique(marked[other]))
        one_channel = len(np.unique(marked[~np.isnan(marked)])) == 1
        action = "used" if one_channel else "passed over"
        annotations.notes.append(
            f"{action} {counted(other.sum(), 'selection')} marked on channel {channels}, while channel "
            f"{channel[0]} is analysed. --channel chooses another."
        )
        other &= not one_channel
    return ~other


def _likely_cause(ends: Array, duration: float, frames: int, expansion: float) -> str:
    last = ends.max()
    if last <= duration * expansion + ROUNDING_S:
        return "The times look like those of the slowed file: give --columns clock=file"
    if np.median(ends) > 5 * duration:
        if last / 1000 <= duration + ROUNDING_S:
            return "The times look like milliseconds: give --columns time_unit=ms"
        if last <= frames:
            return "The times look like sample numbers: give --columns time_unit=samples"
    return "The annotations may belong to another or a longer recording, or count on across several files"

"""The segmenters against people's boundaries, with vocalpy's meansquared beside them.

python benchmarks/segmentation.py [PART...]      every part, unless some are named

accuracy     segment F1 per set: vocalpy, no training, and learned from about 100 segments
constants    the amplitude segmenter's constants, chosen with each bird left out
speed        files to segments, on an otherwise idle machine
memory       a recording of one hour and one of ten; writes 2.3 GB to a temporary folder
"""

import multiprocessing
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import soundfile
from datasets import data_folder, load

from napari_vocalclust.audio.finding import find_audio, open_recordings
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.synthetic import write_synthetic_bird
from napari_vocalclust.evaluation.timeline import pair_segments
from napari_vocalclust.segmentation import amplitude, syllables
from napari_vocalclust.segmentation.segment import find_segments
from napari_vocalclust.settings import SegmentSettings

BIRDS = [
    "songs/bf_gy6or6",
    "songs/bf_bl26lb16",
    "songs/zf_G402",
    "songs/canary_llb3",
    "boundaries/zf_g4p5",
    "boundaries/zfjuv_R3625",
]
OTHERS = {"boundaries/meerkat_calls": 0.02, "boundaries/bats": 0.002}
CANDIDATES = {
    "ABOVE_NOISE_DB": (5, 7, 9, 11),
    "BELOW_TYPICAL_DB": (20, 26, 32),
    "QUIETER_BLOCK_DB": (0, 6, 12),
    "MARK_LIMITS_DB": ((12, 35), (12, 45), (12, 99)),
    "HELD_DB": (12, 18, 24),
    "HELD_FRAMES": (7, 13, 19),
    "BODY_DB": (12, 16, 22, 99),
    "TRILL_FRAMES": (200, 10**9),
    "PICKUP_FRAMES": (0, 10),
    "DECAY_FRAMES": (0, 1, 2, 3),
}


def table(segments):
    return pd.DataFrame({"recording": segments.recording, "onset_s": segments.onset_s, "offset_s": segments.offset_s})


def f1(found, reference, tolerance_s=0.01):
    return 2 * len(pair_segments(table(found), table(reference), tolerance_s)[0]) / (len(found) + len(reference))


def only(segments, first, last):
    """The segments of recordings `first` up to `last`, as a set of its own."""
    kept = segments[(first <= segments.recording) & (segments.recording < last)]
    return Segments(segments.recordings[first:last], kept.recording - first, kept.start, kept.stop)


def untrained(reference):
    return find_segments(reference.recordings, SegmentSettings())[0]


def learned_f1(reference, tolerance_s):
    files = len(reference.recordings)
    enough = np.searchsorted(np.cumsum(np.bincount(reference.recording)), 100) + 1
    seen = min(enough, files // 2)
    rest = only(reference, seen, files)
    found, _ = find_segments(rest.recordings, SegmentSettings("learned"), only(reference, 0, seen))
    return f1(found, rest, tolerance_s)


def meansquared(path):
    import vocalpy

    found = vocalpy.segment.meansquared(vocalpy.Sound.read(path))
    return np.empty((0, 2)) if found is None else np.c_[found.start_inds, found.start_inds + found.lengths]


def scores(name, tolerance_s=0.01):
    reference, _ = load(data_folder() / name)
    baseline = np.nan  # its default band reaches 10 kHz, and it refuses sample rates too low for that
    if reference.rate.min() > 20_000:
        bounds = [meansquared(recording.path) for recording in reference.recordings]
        baseline = f1(Segments.from_bounds(reference.recordings, bounds), reference, tolerance_s)
    return {
        "vocalpy": baseline,
        "default": f1(untrained(reference), reference, tolerance_s),
        "learned": learned_f1(reference, tolerance_s),
    }


def with_mean(rows):
    rows = pd.DataFrame(rows).T
    rows.loc["mean"] = rows.mean()
    return rows


def accuracy():
    birds = with_mean({name: scores(name) for name in BIRDS})
    return pd.concat([birds, pd.DataFrame({name: scores(name, within) for name, within in OTHERS.items()}).T])


def constants():
    """Each bird's F1 with constants chosen on the other five: the best of 60 draws, then that draw improved."""
    references = {name: load(data_folder() / name)[0] for name in BIRDS}
    remembered = cache(syllables.block_envelopes)

    @cache
    def score(name, draw):
        with patch.multiple(syllables, **dict(zip(CANDIDATES, draw, strict=True))):
            return f1(untrained(references[name]), references[name])

    def without(name, draw):
        return sum(score(other, draw) for other in BIRDS if other != name)

    random, rows = np.random.default_rng(0), {}
    draws = [tuple(values[random.integers(len(values))] for values in CANDIDATES.values()) for _ in range(60)]
    with patch.object(syllables, "block_envelopes", remembered), patch.object(amplitude, "block_envelopes", remembered):
        for name in BIRDS:
            best = drawn = max(draws, key=partial(without, name))
            for index, values in 2 * list(enumerate(CANDIDATES.values())):
                best = max(((*best[:index], v, *best[index + 1 :]) for v in values), key=partial(without, name))
            median = np.median([score(name, draw) for draw in draws])
            rows[name] = {"median draw": median, "best draw": score(name, drawn), "improved": score(name, best)}
    return with_mean(rows)


def fresh(function, *arguments):
    """Run in a new process, where nothing is cached."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(tool):
    folders = [data_folder() / name for name in BIRDS]
    if tool == "vocalpy":
        meansquared(find_audio(folders)[0][0])  # its imports are not timed; nor are ours
    wall, cpu = time.perf_counter(), time.process_time()
    for folder in folders:
        if tool == "vocalpy":
            for path in find_audio([folder])[0]:
                meansquared(path)
        else:
            find_segments(open_recordings([folder])[0], SegmentSettings())
    return {"seconds": time.perf_counter() - wall, "CPU seconds": time.process_time() - cpu}


def speed():
    rows = pd.DataFrame({tool: fresh(timed, tool) for tool in ("vocalpy", "default")}).T
    heard = sum(recording.duration for recording in open_recordings([data_folder() / name for name in BIRDS])[0])
    return rows.assign(**{"× real time": heard / rows.seconds, "× vocalpy": rows.seconds["vocalpy"] / rows.seconds})


def peak_memory(path, bounds, period, repeats):
    resident, process = [0], psutil.Process()
    tracemalloc.start()
    recordings, _ = open_recordings([path])
    found, _ = find_segments(
        recordings, SegmentSettings(), progress=lambda *_: resident.append(process.memory_info().rss)
    )
    allocated = tracemalloc.get_traced_memory()[1]
    truth = Segments.from_bounds(recordings, [(bounds + period * np.arange(repeats)[:, None, None]).reshape(-1, 2)])
    return {"allocated MB": allocated / 1e6, "resident MB": max(resident) / 1e6, "F1": f1(found, truth)}


def memory():
    """One synthetic bout, repeated. An unchanged F1 shows that nothing is lost at seams and that times do not drift."""
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        truth = pd.read_csv(write_synthetic_bird(Path(folder), files=1))
        wave, rate = soundfile.read(Path(folder, truth.file[0]), dtype="int16")
        bounds = np.round(truth[["onset_s", "offset_s"]].to_numpy() * rate)
        for hours in (1, 10):
            path, repeats = Path(folder, "long.wav"), round(hours * 3600 * rate / len(wave))
            with soundfile.SoundFile(path, "w", rate, 1, "PCM_16") as file:
                for _ in range(repeats):
                    file.write(wave)
            rows[f"{hours} h"] = fresh(peak_memory, path, bounds, len(wave), repeats)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, constants, speed, memory)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(f"\n{name}\n{parts[name]().round(3).to_string()}", flush=True)

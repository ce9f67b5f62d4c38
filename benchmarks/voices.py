"""Animals other than songbirds, with no setting touched, and USVSEG beside ours.

python benchmarks/voices.py [table] [speed]

table     overlap F1 from raw audio, and the sorting of `animals` with their boundaries given
speed     from files to the mice's segments, against USVSEG, on an otherwise idle machine
"""

import sys
import time

import animals
import datasets
import pandas as pd
from baselines import usvseg_defaults
from segmentation import fresh
from whole_job import f1_of, overlap_f1, read

from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.segmentation.segment import find_segments
from napari_vocalclust.settings import SegmentSettings

SETS = ["mice", "bat_social", "bats", "zf_9_males", "meerkat_calls"]
FOLDER = datasets.data_folder() / "boundaries"
TOOLS = {
    "ours": lambda folder: find_segments(open_recordings(folder)[0], SegmentSettings()),
    "USVSEG": usvseg_defaults.segments,
}


def table():
    ours = {f"{name}, overlap F1": overlap_f1(FOLDER / name) for name in SETS}
    ours |= animals.scores().loc["mean"].add_prefix("animals, ").to_dict()
    theirs = f1_of(usvseg_defaults.segments(FOLDER / "mice"), read(FOLDER / "mice" / "annotations.csv"))
    return pd.DataFrame({"ours": ours, "USVSEG": {"mice, overlap F1": theirs}})


def timed(tool):
    wall, cpu = time.perf_counter(), time.process_time()
    TOOLS[tool](FOLDER / "mice")
    return {"seconds": time.perf_counter() - wall, "CPU seconds": time.process_time() - cpu}


def speed():
    """Medians of three new processes. Imports are not timed."""
    rows = pd.DataFrame({tool: pd.DataFrame([fresh(timed, tool) for _ in range(3)]).median() for tool in TOOLS}).T
    return rows.assign(**{"× USVSEG": rows.seconds["USVSEG"] / rows.seconds})


if __name__ == "__main__":
    parts = {"table": table, "speed": speed}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(f"\n{name}\n{parts[name]().round(3).to_string(na_rep='')}", flush=True)

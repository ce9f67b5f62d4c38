"""The Whisper features on a GPU beside the processor: time, and whether they are the same.

python benchmarks/gpu.py [MODEL...]      sizes or folders; by default base
"""

import sys
import time

from datasets import data_folder, load

from napari_vocalclust.audio.whisper import pick_device
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.features.views import unit
from napari_vocalclust.settings import FeatureSettings

ON_THE_PROCESSOR = slice(None, None, 25)


def timed(segments, settings, fitted):
    """The rows, and milliseconds a segment once the model is loaded."""
    apply_features(segments[:8], settings, fitted)
    start = time.perf_counter()
    return apply_features(segments, settings, fitted), 1000 * (time.perf_counter() - start) / len(segments)


if __name__ == "__main__":
    if (gpu := pick_device("auto")) == "cpu":
        sys.exit("This computer has no GPU that torch can use.")
    segments, _ = load(data_folder() / "songs" / "bf_gy6or6")
    print("| Model | Features | Processor, ms a segment | GPU, ms a segment | Least cosine |\n|---|---|---:|---:|---:|")
    for model in sys.argv[1:] or ["base"]:
        for kind in ("whisper", "whisper-fast"):
            _, fitted = fit_features(segments, FeatureSettings(kind, model, gpu))
            rows, quick = timed(segments, FeatureSettings(kind, model, gpu), fitted)
            same, slow = timed(segments[ON_THE_PROCESSOR], FeatureSettings(kind, model, "cpu"), fitted)
            cosine = (unit(rows[ON_THE_PROCESSOR]) * unit(same)).sum(axis=1).min()
            print(f"| {model} | {kind} | {slow:.1f} | {quick:.2f} | {cosine:.5f} |", flush=True)

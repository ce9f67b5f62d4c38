"""The recipe of the DAS tutorial on unsupervised classification, written plainly.

    python benchmarks/baselines/das.py SET_FOLDER OUT.npz

OUT holds a label per row of the set's annotations.csv.
"""

import sys
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
from PIL import Image

WINDOW_S, HOP_S, BANDS = 0.020, 0.002, 128


def spectrogram(audio, rate):
    window, hop = round(WINDOW_S * rate), round(HOP_S * rate)
    mel = librosa.feature.melspectrogram(y=audio, sr=rate, n_fft=window, hop_length=hop, n_mels=BANDS, power=1)
    relative = mel / np.maximum(np.median(mel, axis=1, keepdims=True), 1e-10)
    return np.maximum(np.log2(np.maximum(relative, 1e-10)) - 2, 0)[4:-20:2], hop


def log_resized(patch):
    columns = max(int(8 * np.log(patch.shape[1])), 1)
    return np.asarray(Image.fromarray(patch).resize((columns, len(patch)), Image.Resampling.LANCZOS))


def spectrogram_features(folder):
    table = pd.read_csv(folder / "annotations.csv")
    patches = [None] * len(table)
    for file, rows in table.groupby("file"):
        audio, rate = librosa.load(folder / file, sr=None)
        whole, hop = spectrogram(audio, rate)
        for row in rows.itertuples():
            first, last = int(row.onset_s * rate / hop), int(row.offset_s * rate / hop)
            patches[row.Index] = log_resized(whole[:, first : last + 1])

    width = max(patch.shape[1] for patch in patches)
    features = np.zeros((len(patches), len(patches[0]), width), np.float32)
    for padded, patch in zip(features, patches, strict=True):
        left = (width - patch.shape[1]) // 2
        padded[:, left : left + patch.shape[1]] = patch
    return features.reshape(len(patches), -1)


def cluster(features, seed=0, smallest=(20,)):
    """Labels for each of the `smallest` cluster sizes. The tutorial's is 20, with half as many for a core."""
    from hdbscan import HDBSCAN
    from umap import UMAP

    plane = UMAP(min_dist=0.5, random_state=seed).fit_transform(features)
    return {f"hdbscan {n}": HDBSCAN(min_cluster_size=n, min_samples=n // 2).fit_predict(plane) for n in smallest}


if __name__ == "__main__":
    folder, out = map(Path, sys.argv[1:])
    np.savez(out, **cluster(spectrogram_features(folder)))

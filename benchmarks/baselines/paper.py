"""The paper's recipe with whisper-base in float32, written plainly.

    python benchmarks/baselines/paper.py SET_FOLDER OUT.npz

OUT holds a label per row of the set's annotations.csv, for HDBSCAN and for K-Means.
"""

import sys
from pathlib import Path

import librosa
import numpy as np
import pandas as pd

RATE, HOP, COLUMNS, BATCH = 32000, 80, 1000, 8


def log_mel(wave):
    wave = librosa.util.fix_length(wave, size=HOP * COLUMNS)
    mel = librosa.feature.melspectrogram(y=wave, sr=RATE, n_fft=512, hop_length=HOP, n_mels=80, pad_mode="reflect")
    log = np.log10(np.maximum(mel, 1e-10))[:, :-1]
    return (np.maximum(log, log.max() - 8) + 4) / 4


def whisper_features(folder):
    import torch
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-base", dtype=torch.float32).encoder.eval()
    positions = encoder.embed_positions.weight[: COLUMNS // 2]
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions)
    encoder.config.max_source_positions = COLUMNS // 2

    table = pd.read_csv(folder / "annotations.csv")
    features = np.zeros((len(table), encoder.config.d_model), np.float32)
    for file, rows in table.groupby("file"):
        audio, rate = librosa.load(folder / file, sr=None)
        for first in range(0, len(rows), BATCH):
            batch = rows.iloc[first : first + BATCH]
            cuts = [audio[round(r.onset_s * rate) : round(r.offset_s * rate)] for r in batch.itertuples()]
            mels = [log_mel(librosa.resample(cut, orig_sr=rate, target_sr=RATE)) for cut in cuts]
            with torch.no_grad():
                hidden = encoder(torch.from_numpy(np.stack(mels))).last_hidden_state
            features[batch.index] = hidden[:, 0].numpy()
    return features


def cluster(features, seed=0, smallest=(20,)):
    """Labels by both methods, for each of the `smallest` cluster sizes. The paper's is 20."""
    from hdbscan import HDBSCAN
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler
    from umap import UMAP

    plane = UMAP(metric="cosine", random_state=seed).fit_transform(StandardScaler().fit_transform(features))
    found = {}
    for size in smallest:
        found[f"hdbscan {size}"] = dense = HDBSCAN(min_cluster_size=size).fit_predict(plane)
        found[f"kmeans {size}"] = KMeans(max(dense.max() + 1, 1), n_init=10, random_state=seed).fit_predict(plane)
    return found


if __name__ == "__main__":
    folder, out = map(Path, sys.argv[1:])
    np.savez(out, **cluster(whisper_features(folder)))

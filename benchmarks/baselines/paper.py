"""The paper's recipe with whisper-base in float32, written plainly and never tuned.

    python benchmarks/baselines/paper.py SET_FOLDER OUT.npz [FEATURES.npy]

OUT holds a label per row of the set's annotations.csv, for HDBSCAN and for K-Means.
FEATURES, if given, keeps the slow Whisper features between runs.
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


def cluster(features, seed=0):
    from hdbscan import HDBSCAN
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler
    from umap import UMAP

    plane = UMAP(metric="cosine", random_state=seed).fit_transform(StandardScaler().fit_transform(features))
    dense = HDBSCAN(min_cluster_size=20).fit_predict(plane)
    means = KMeans(max(dense.max() + 1, 1), n_init=10, random_state=seed).fit_predict(plane)
    return {"hdbscan": dense, "kmeans": means}


if __name__ == "__main__":
    folder, out, *kept = map(Path, sys.argv[1:])
    if kept and kept[0].exists():
        features = np.load(kept[0])
    else:
        features = whisper_features(folder)
        if kept:
            np.save(kept[0], features)
    np.savez(out, **cluster(features))

"""Larger or harder sets made from a real one: copies of its recordings, varied in gain, pitch and noise.

python benchmarks/varied.py SET_FOLDER OUT_FOLDER COPIES
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr


def write_varied(folder, out_folder, copies, *, gain_db=(-12, 0), pitch=0.02, noise_db=(-45, -30), seed=0):
    """Write `copies` variants of each recording, and their annotations.csv; return `out_folder`.

    Each variant draws its own gain, speed (within `pitch`, which shifts pitch and tempo together) and level of white
    noise, relative to the root mean square of the recording's segments.
    """
    random = np.random.default_rng(seed)
    table = pd.read_csv(folder / "annotations.csv", dtype={"label": str}, keep_default_na=False)
    out_folder.mkdir(parents=True, exist_ok=True)
    tables = []
    for file, rows in table.groupby("file"):
        audio, rate = soundfile.read(folder / file, dtype="float32")
        bounds = np.round(rows[["onset_s", "offset_s"]].to_numpy() * rate).astype(int)
        level = np.concatenate([audio[start:stop] for start, stop in bounds]).std()
        for copy in range(copies):
            speed = 1 + random.uniform(-pitch, pitch)
            wave = soxr.resample(audio, rate * speed, rate)
            wave += level * 10 ** (random.uniform(*noise_db) / 20) * random.standard_normal(len(wave), np.float32)
            name = f"{copy:03}_{file}"
            soundfile.write(out_folder / name, np.clip(wave * 10 ** (random.uniform(*gain_db) / 20), -1, 1), rate)
            offsets = np.minimum(rows["offset_s"] / speed, len(wave) / rate)
            tables.append(rows.assign(file=name, onset_s=rows["onset_s"] / speed, offset_s=offsets))
    pd.concat(tables).sort_values(["file", "onset_s"]).to_csv(out_folder / "annotations.csv", index=False)
    return out_folder


if __name__ == "__main__":
    write_varied(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))

"""Harder birds made from real ones, to see whether a method holds beyond the recordings that it was developed on.

python benchmarks/harder.py SET_FOLDER OUT_FOLDER KIND
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from scipy.signal import fftconvolve, lfilter

ECHO_S, ECHO_DB = 0.015, -5
NOISE_DB, QUIET_DB = -22, -15
TWIN_SHIFT, DRIFT = 0.06, 0.025


def echo(wave, rate, rows, bird):
    """A room whose echo decays with a time constant of 15 ms, 5 dB below the direct sound."""
    time = np.arange(int(8 * ECHO_S * rate)) / rate
    room = np.random.default_rng(0).standard_normal(len(time)) * np.exp(-time / ECHO_S)
    return wave + fftconvolve(wave, room / np.linalg.norm(room) * 10 ** (ECHO_DB / 20))[: len(wave)], rows


def noise(wave, rate, rows, bird):
    """Noise that falls with frequency, 22 dB below the song."""
    hiss = lfilter([1], [1, -0.7], bird["random"].standard_normal(len(wave)))
    return wave + hiss / hiss.std() * bird["level"] * 10 ** (NOISE_DB / 20), rows


def quiet(wave, rate, rows, bird):
    """The second and fourth commonest types are 15 dB quieter, and so is one rendition in ten of the others.

    The background keeps its level.
    """
    gain = np.ones(len(wave))
    for row in rows.itertuples():
        if row.label in bird["types"][1:4:2] or bird["random"].random() < 0.1:
            gain[max(int((row.onset_s - 0.002) * rate), 0) : int((row.offset_s + 0.004) * rate)] = 10 ** (QUIET_DB / 20)
    gain = fftconvolve(gain, np.ones(rate // 500) / (rate // 500), "same").clip(0, 1)
    pieces = wave[: len(wave) // 512 * 512].reshape(-1, 512)
    quietest = pieces[np.argsort(pieces.std(axis=1))[: len(pieces) // 10]] * np.hanning(512) / np.sqrt(3 / 8)
    colour = np.fft.fftshift(np.fft.irfft(np.sqrt(np.mean(abs(np.fft.rfft(quietest)) ** 2, axis=0) / 512)))
    background = fftconvolve(bird["random"].standard_normal(len(wave)), colour, "same")
    return wave * gain + background * np.sqrt(1 - gain**2), rows


def twin(wave, rate, rows, bird):
    """Two renditions in five of the second commonest type become a new type, 6 % higher and shorter."""
    rows = rows.copy()
    for row in rows[rows["label"] == bird["types"][1]].itertuples():
        if bird["random"].random() < 0.4:
            start, stop = int(row.onset_s * rate), int(row.offset_s * rate)
            higher = soxr.resample(wave[start:stop], rate * (1 + TWIN_SHIFT), rate)
            tail = wave[stop : stop + stop - start - len(higher)] * 0.3
            wave[start : start + len(higher) + len(tail)] = np.r_[higher, tail]
            rows.loc[row.Index, ["label", "offset_s"]] = "twin", (start + len(higher)) / rate
    return wave, rows


def drift(wave, rate, rows, bird):
    """Pitch and tempo rise by 5 % from the first recording to the last."""
    speed = 1 + DRIFT * (2 * bird["progress"] - 1)
    wave = soxr.resample(wave, rate * speed, rate)
    return wave, rows.assign(
        onset_s=rows["onset_s"] / speed, offset_s=np.minimum(rows["offset_s"] / speed, len(wave) / rate)
    )


def fifth(wave, rate, rows, bird):
    """A fifth of the recordings."""
    return (wave, rows) if bird["number"] % 5 == 0 else None


KINDS = {change.__name__: change for change in (echo, noise, quiet, twin, drift, fifth)}


def write_harder(folder, out_folder, kind):
    """Write the changed recordings and their annotations.csv; return `out_folder`."""
    table = pd.read_csv(folder / "annotations.csv", dtype={"label": str}, keep_default_na=False)
    out_folder.mkdir(parents=True, exist_ok=True)
    bird = {
        "random": np.random.default_rng(0),
        "types": list(table["label"][table["label"] != ""].value_counts().index),
    }
    tables = []
    for number, (file, rows) in enumerate(table.groupby("file")):
        wave, rate = soundfile.read(folder / file)
        level = np.concatenate(
            [wave[int(a * rate) : int(b * rate)] for a, b in rows[["onset_s", "offset_s"]].values]
        ).std()
        bird |= {"number": number, "progress": number / (table["file"].nunique() - 1), "level": level}
        if changed := KINDS[kind](wave, rate, rows, bird):
            soundfile.write(out_folder / file, changed[0] / max(abs(changed[0]).max(), 1), rate)
            tables.append(changed[1])
    pd.concat(tables).to_csv(out_folder / "annotations.csv", index=False)
    return out_folder


if __name__ == "__main__":
    write_harder(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])

"""evsonganaly's headerless `.cbin` audio, described by the `.rec` file beside it."""

import re
from pathlib import Path

import soundfile

from napari_vocalclust.errors import AudioError


def open_cbin(path: Path) -> soundfile.SoundFile:
    rec = next((p for p in (path.with_suffix(".rec"), path.with_suffix(".REC")) if p.is_file()), None)
    if rec is None:
        raise AudioError(path, f"its sample rate is unknown without {path.stem}.rec; put that file beside it")
    text = rec.read_text("latin-1")
    fields = {key.lower(): float(value) for key, value in re.findall(r"(\w+) *= *(\d+\.?\d*(?:[eE]\+?\d\d?)?)", text)}
    rate, channels = round(fields.get("adfreq", 0)), round(fields.get("chans", 0))
    if not (0 < rate < 2**31 and 0 < channels < 1024):
        raise AudioError(path, f"{rec.name} does not give the sample rate (ADFREQ) and the channels (Chans)")
    return soundfile.SoundFile(path, samplerate=rate, channels=channels, subtype="PCM_16", endian="BIG", format="RAW")

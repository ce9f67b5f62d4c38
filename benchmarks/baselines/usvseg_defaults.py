"""USVSEG 1.0.2 (Tachibana et al. 2020) with its defaults: only the stages that find onsets and offsets."""

from importlib.resources import files

import pandas as pd
import soundfile
import usvseg
import yaml


def segments(folder):
    chosen, tables = yaml.safe_load((files(usvseg) / "usvseg_prm.yaml").read_text()), []
    band, limits = (chosen["freqmin"], chosen["freqmax"]), [chosen[k] for k in ("gapmin", "durmin", "durmax", "margin")]
    for path in sorted(folder.glob("*.flac")):
        wave, rate = soundfile.read(path, dtype="int16")
        spectra = usvseg.multitaperspec(wave.astype(float), rate, chosen["fftsize"], chosen["timestep"])
        flat, _ = usvseg.flattening(spectra, None, chosen["liftercutoff"])
        above = usvseg.thresholding(flat, rate, *band, usvseg.estimatethresh(flat, rate, *band, chosen["threshval"]))
        edges = usvseg.detectonoffset(above, rate, chosen["timestep"], *limits)[0]
        tables.append(pd.DataFrame(edges, columns=["onset_s", "offset_s"]).assign(file=path.name))
    return pd.concat(tables, ignore_index=True)

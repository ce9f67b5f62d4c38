"""What the Whisper features and WhisperSeg share: loading a model, and its log-mel front end."""

import os
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from napari_vocalclust.audio.spectrogram import power_spectra
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError

FFT_LENGTHS = {32_000: 512, 80_000: 1024, 150_000: 2048, 300_000: 4096}
"""By the highest sample rate that each serves."""
LONGEST_FFT = 8192
LEAST_POWER = 1e-10
DYNAMIC_RANGE = 8
"""Powers of ten below a window's peak."""


def require_torch(choice: str) -> None:
    """Refuse a kind of features, or a segmenter, that runs a Whisper model if this computer cannot."""
    if not choice.startswith("whisper"):
        return
    if sys.platform == "linux":
        _load_triton()
    for library in ("torch", "transformers"):
        try:
            import_module(library)
        except (ImportError, OSError) as error:
            instead = "--segmenter amplitude or learned" if choice == "whisperseg" else "--features shape"
            raise VocalclustError(
                f"{choice} needs the library {library}, which could not be loaded ({error}). Choose {instead}, "
                f"or install it with: pip install {library}. "
                "Intel Macs, macOS 13 and older, and Windows on Arm have no recent torch."
            ) from error


def _load_triton() -> None:
    """transformers imports it. Loaded plainly, it calls the graphics driver's LLVM for its own, and crashes napari."""
    flags = sys.getdlopenflags()
    sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        with suppress(ImportError):
            import_module("triton")
    finally:
        sys.setdlopenflags(flags)


def pick_device(name: str) -> str:
    import torch

    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(device for device, there in available.items() if there)
    if not available[name]:
        raise VocalclustError(
            f"This computer has no {name.upper()} device that torch can use. Choose the device auto or cpu."
        )
    return name


def load_pretrained(kind: Any, name: str, instead: str, **options: Any) -> Any:
    """Load a transformers class by hub name or folder, from weights alone; `instead` is the advice on failure."""
    from huggingface_hub.utils import disable_progress_bars
    from transformers import logging

    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, arguments, keywords: bar(*arguments, **keywords | {"disable": True}))
    logging.set_verbosity_error()
    try:
        with disable_progress_bars():
            return kind.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise VocalclustError(
            f"The model {name} could not be fetched or read. Check its name and the network, or {instead}."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def fft_length(rate: int) -> int:
    return next((length for highest, length in FFT_LENGTHS.items() if rate <= highest), LONGEST_FFT)


def whisper_log_mel(
    wave: Array, rate: int, step_s: float, min_frequency: float, bands: int = 80, columns: int = 1000
) -> Array:
    """One window's float32 (bands, columns) input. A longer wave is cut, and a shorter one padded with silence."""
    n_fft, hop, length = fft_length(rate), max(int(step_s * rate), 1), int(columns * step_s * rate)
    wave = np.asarray(wave[:length], np.float32)
    centred = np.pad(np.pad(wave, (0, length - len(wave))), n_fft // 2, mode="reflect")
    frames = length // hop
    sounding = min(frames, (len(wave) + n_fft // 2) // hop + 1)
    mel = np.zeros((max(frames, columns), bands), np.float32)
    power = power_spectra(centred, slice(0, sounding * hop, hop), n_fft)
    mel[:sounding] = power @ _filters(rate, n_fft, bands, min_frequency)
    log = np.log10(np.maximum(mel, LEAST_POWER))
    log[frames:] = log[:frames].min()
    return (np.maximum(log[:columns].T, log.max() - DYNAMIC_RANGE, order="C") + 4) / 4


@lru_cache(maxsize=16)
def _filters(rate: int, n_fft: int, bands: int, min_frequency: float) -> Array:
    from librosa.filters import mel

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Empty filters")  # true of large-v3's lowest bands
        return mel(sr=rate, n_fft=n_fft, n_mels=bands, fmin=min_frequency, fmax=rate // 2).T

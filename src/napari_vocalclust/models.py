"""Loading Whisper checkpoints, for features and for segmentation alike."""

from importlib import import_module
from typing import Any

from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.settings import setting

DEVICES = ("auto", "cpu", "cuda", "mps")


def device_setting() -> Any:
    return setting("auto", "Where Whisper models run; auto takes a GPU if there is one", choices=DEVICES)


def require_torch(choice: str) -> None:
    """Refuse a kind of features, or a segmenter, that runs a Whisper model if this computer cannot."""
    for library in ("torch", "transformers") if choice.startswith("whisper") else ():
        try:
            import_module(library)
        except (ImportError, OSError) as error:
            instead = "--segmenter amplitude or learned" if choice == "whisperseg" else "--features shape"
            raise VocalclustError(
                f"{choice} needs the library {library}, which could not be loaded ({error}). Choose {instead}, "
                f"or install it with: pip install {library}. "
                "Intel Macs, macOS 13 and older, and Windows on Arm have no recent torch."
            ) from error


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
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return kind.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise VocalclustError(
            f"The model {name} could not be fetched or read. Check its name and the network, or {instead}."
        ) from error

"""Loading Whisper checkpoints, for features and for segmentation alike."""

from typing import Any

from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.settings import setting


def device_setting() -> Any:
    return setting(
        "auto", "Where Whisper models run; auto takes a GPU if there is one", choices=["auto", "cpu", "cuda", "mps"]
    )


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

"""Whisper's encoder, on inputs of any length and only as deep as is needed."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import gelu, scaled_dot_product_attention
from transformers import WhisperModel

from napari_vocalclust.audio.whisper import load_pretrained, pick_device
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError

SIZES = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v2|-v3|-v3-turbo)?")
INSTEAD = "choose --features shape, which needs no download"
CPU_ACTIVATIONS, GPU_ACTIVATIONS = 2**22, 2**26
"""Values in a batch's widest activation: what suits a processor's cache, and 128 MB on a GPU."""
CONVOLUTION_REACH = 8
"""Columns beyond which the two convolutions no longer see the end of the sound."""


class Encoder:
    def __init__(self, model: str, device: str) -> None:
        name = (
            f"openai/whisper-{model}" if SIZES.fullmatch(model) and not Path(model, "config.json").exists() else model
        )
        self._device = pick_device(device)
        self._dtype = torch.float32 if self._device == "cpu" else torch.float16
        whisper, report = load_pretrained(
            WhisperModel, name, INSTEAD, dtype=self._dtype, decoder_layers=0, output_loading_info=True
        )
        # transformers fills missing weights with random numbers, which would give plausible nonsense.
        if any(key.startswith("encoder.") for key in report["missing_keys"]):
            raise VocalclustError(f"{name} is not a Whisper model. Name a size such as base, or {INSTEAD}.")
        self._net = whisper.encoder.to(self._device).eval()
        self.bands: int = self._net.config.num_mel_bins
        self.width: int = self._net.config.d_model

    def batch_size(self, columns: int) -> int:
        budget = CPU_ACTIVATIONS if self._device == "cpu" else GPU_ACTIVATIONS
        return max(budget // (columns // 2 * self._net.config.encoder_ffn_dim), 1)

    def first_position(self, mels: Array) -> Array:
        """Position 0 of the encoder's output for each (bands, columns) input."""
        *earlier, last = self._net.layers
        # A processor that multiplies in bfloat16 is over twice as fast in it; sums and norms keep full precision.
        halved = self._device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, halved):
            hidden = self._through(mels, earlier)
            return _as_array(self._net.layer_norm(_at_first_position(last, hidden)))

    def early_layers(self, mels: Array, depth: int) -> Array:
        """The (inputs, columns / 2, width) output of the first `depth` layers."""
        with torch.inference_mode():
            return _as_array(self._through(mels, self._net.layers[:depth]))

    def _through(self, mels: Array, layers: Any) -> Any:
        # Padding is one column over and over, so the convolutions see a little of it and their output is repeated.
        changing = np.flatnonzero((mels != mels[:, :, -1:]).any(axis=(0, 1)))
        columns = changing.max(initial=0) // 2 * 2 + CONVOLUTION_REACH
        inputs = torch.from_numpy(mels[:, :, :columns]).to(self._device, self._dtype)
        hidden = gelu(self._net.conv2(gelu(self._net.conv1(inputs)))).transpose(1, 2)
        source = [*np.minimum(np.arange(mels.shape[2] // 2 - 1), hidden.shape[1] - 2).tolist(), -1]
        hidden = hidden[:, source] + self._net.embed_positions.weight[: len(source)]
        for layer in layers:
            hidden = layer(hidden, None)
        return hidden


load_encoder = lru_cache(maxsize=1)(Encoder)
"""Keeps the last model, since the window asks for features after every change of a boundary."""


def _at_first_position(layer: Any, hidden: Any) -> Any:
    """One encoder layer's output at position 0: the other positions are needed only as keys and values."""
    attention, normed = layer.self_attn, layer.self_attn_layer_norm(hidden)
    query, key, value = (
        projected.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
        for projected in (attention.q_proj(normed[:, :1]), attention.k_proj(normed), attention.v_proj(normed))
    )
    first = hidden[:, 0] + attention.out_proj(scaled_dot_product_attention(query, key, value).flatten(1))
    return first + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(first))))


def _as_array(values: Any) -> Array:
    if not values.isfinite().all():
        raise VocalclustError("The Whisper model gave values that are not numbers. On a GPU, try --device cpu.")
    return values.float().cpu().numpy()

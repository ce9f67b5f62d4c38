"""Fine-tune whisper-tiny into a checkpoint of WhisperSeg's layout, and score it on files that it did not see.

    python benchmarks/whisperseg_finetune.py FOLDER [--steps N]

This shows that the whisperseg segmenter works from end to end. It is no substitute for the published weights:
the model is small, its windows are short and it meets one bird. A FOLDER that holds a checkpoint is only scored.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, get_linear_schedule_with_warmup
from transformers.utils import cached_file

from napari_vocalclust.audio.whisper import whisper_log_mel
from napari_vocalclust.segmentation.segment import find_segments
from napari_vocalclust.settings import SegmentSettings

BASE = "openai/whisper-tiny"
RATE, STEP_S = 32_000, 0.0025
END, PROMPT, FIRST_TIME, ZERO = 50257, [50258, 50259, 50363], 50364, 15
SPECIES = ["zebra_finch", "bengalese_finch", "mouse", "marmoset", "human", "unknown", "animal"]
ADDED = {f"<|{name}|>": FIRST_TIME + i for i, name in enumerate([*range(1001), *SPECIES])}
BATCH = 4


def example(segments, columns, random):
    """A randomly placed window's features and its tokens after the prompt."""
    index = segments.recording[random.integers(len(segments))]
    recording, mine = segments.recordings[index], segments[segments.recording == index]
    assert recording.rate == RATE
    length = round(columns * STEP_S * RATE)
    first = random.integers(-length // 2, recording.frames - length // 2)
    times = np.round((np.c_[mine.start, mine.stop] - first) / (2 * STEP_S * RATE)).clip(0, columns // 2).astype(int)
    triples = [[FIRST_TIME + on, ZERO, FIRST_TIME + off] for on, off in sorted(times.tolist()) if off > on]
    features = whisper_log_mel(recording.read(first, first + length), RATE, STEP_S, 0, columns=columns)
    return features, [ADDED["<|unknown|>"], *(token for triple in triples for token in triple), END]


def shortened(model, columns):
    """Make the encoder take `columns` columns, and record what WhisperSeg records."""
    positions = model.model.encoder.embed_positions
    model.model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions.weight[: columns // 2].clone())
    defaults = {"sr": RATE, "min_frequency": 0, "spec_time_step": STEP_S, "species": "unknown"}
    model.config.update({"max_source_positions": columns // 2, "total_spec_columns": columns})
    model.config.update({"cluster_codebook": {"vocal": 0}, "default_segmentation_config": defaults})
    return model


def train(model, segments, steps, rate=2e-4, log=lambda step, loss: None):
    """Train in place. Only the tokens in use get a row of the output layer, which is most of a step's cost."""
    columns, random = model.config.total_spec_columns, np.random.default_rng(0)
    times = torch.arange(columns // 2 + 1)
    used = torch.cat([FIRST_TIME + times, torch.tensor([END, ZERO, ADDED["<|unknown|>"], *PROMPT])])
    row = {token: i for i, token in enumerate(used.tolist())}
    table = model.model.decoder.embed_tokens.weight.requires_grad_(False)
    rows = torch.nn.Parameter(table[used].clone())
    # A time that is one step off is nearly right. The last class stands for all unused tokens, whose logits are 0.
    targets = torch.eye(len(used), len(used) + 1)
    targets[: len(times), : len(times)] = torch.softmax(-((times[:, None] - times) ** 2.0), dim=1)
    unused = float(np.log(len(table) - len(used)))
    weights = [rows, *(weight for weight in model.parameters() if weight.requires_grad)]
    optimizer = torch.optim.AdamW(weights, rate, betas=(0.9, 0.98), fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    for step in range(steps):
        features, tokens = zip(*(example(segments, columns, random) for _ in range(BATCH)), strict=True)
        tokens = [torch.tensor([row[token] for token in PROMPT + sequence]) for sequence in tokens]
        tokens = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True, padding_value=-1)
        inputs, labels = tokens[:, :-1], tokens[:, len(PROMPT) :]
        hidden = model.model(torch.from_numpy(np.stack(features)), decoder_inputs_embeds=rows[inputs], use_cache=False)
        logits = hidden.last_hidden_state[:, len(PROMPT) - 1 :][labels >= 0] @ rows.T
        logits = torch.nn.functional.pad(logits, (0, 1), value=unused)
        loss = torch.nn.functional.cross_entropy(logits, targets[labels[labels >= 0]])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        log(step, loss.item())
    table.zero_()[used] = rows.detach()


def save(model, folder, vocabulary, added):
    """Write the files of a WhisperSeg checkpoint: its tokens take the place of Whisper's timestamps."""
    model.save_pretrained(folder)
    stock = {token: number for token, number in added.items() if number < FIRST_TIME}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "added_tokens.json").write_text(json.dumps(stock | ADDED))


def main():
    from datasets import data_folder, load
    from segmentation import f1, only

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=1400)
    arguments = parser.parse_args()
    reference, _ = load(data_folder() / "songs" / "bf_gy6or6")
    seen = len(reference.recordings) - 5
    if not (arguments.folder / "config.json").exists():
        files = [Path(cached_file(BASE, name)) for name in ("vocab.json", "added_tokens.json")]
        torch.manual_seed(0)
        model = shortened(WhisperForConditionalGeneration.from_pretrained(BASE), columns=160)
        train(model, reference[reference.recording < seen], arguments.steps, log=_log)
        save(model, arguments.folder, *(json.loads(file.read_text("utf-8")) for file in files))
    unseen = only(reference, seen, len(reference.recordings))
    found, _ = find_segments(unseen.recordings, SegmentSettings("whisperseg", segmenter_model=str(arguments.folder)))
    print(f"{len(found)} segments found and {len(unseen)} marked in {len(unseen.recordings)} unseen files")
    print(f"F1 within 10 ms: {f1(found, unseen):.3f}")


def _log(step, loss):
    if step % 20 == 0:
        print(f"step {step}: loss {loss:.2f}", flush=True)


if __name__ == "__main__":
    main()

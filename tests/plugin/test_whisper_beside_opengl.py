import subprocess
import sys

WINDOW_THEN_WHISPER = """
import os, napari
from napari_vocalclust.audio.whisper import require_torch

viewer = napari.Viewer()
viewer.add_points([[0, 0]])
before = viewer.screenshot(flash=False)
require_torch("whisper")
from transformers import WhisperModel
os._exit(int((viewer.screenshot(flash=False) != before).any()))
"""


def test_whisper_loads_in_a_window_that_has_drawn():
    assert subprocess.run([sys.executable, "-c", WINDOW_THEN_WHISPER]).returncode == 0

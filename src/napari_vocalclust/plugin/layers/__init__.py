"""napari layers that show the session, and the mouse on them. They work on a bare ViewerModel.

`data` makes the layers; `embedding`, `blobs`, `spectrogram`, `boxes` and `features` keep them in step.
"""

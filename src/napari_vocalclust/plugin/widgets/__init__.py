"""The Qt and magicgui widgets.

The docks are the `panel` (of `steps` and `compare`, each a `step`), the `gallery` (a `grid` of pictures), the
`clusters` and the `spectrogram`, below the `toolbar`. `actions` gives them keys and buttons, and `text` safe labels.
"""

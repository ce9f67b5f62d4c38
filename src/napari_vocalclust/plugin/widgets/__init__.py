"""The Qt and magicgui widgets.

The docks are the `panel` (of `steps` and `compare`), the `gallery` (a `grid` of pictures), the `clusters` and the
`spectrogram`, below the `toolbar`. All are built of `controls`, and every step on `step`.
"""

"""From segments to a vector each: call `extract.fit_features`, and `apply_features` for later segments.

The kinds are in `shape` (the default), `raw` and `whisper`, which runs the `encoder`. `mel` makes their spectrograms.
`shape` takes `views` of a sound's `foreground`, and gives them `weights`.
"""

"""From recordings to segments: call `segment.find_segments`.

The segmenters are `amplitude` (with its rules for `syllables` and for bats' `echoes`), `learned`, `whisperseg` and
`clips`. They read `blocks` of spectra, and the `envelope` of those.

The `second_pass` then searches for `templates` of the types and makes `changes`; so do a person's `examples`.
"""

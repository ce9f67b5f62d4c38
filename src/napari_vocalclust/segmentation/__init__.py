"""From recordings to segments: call `segment.find_segments`.

`scaling` chooses the voice, band and time scale from a `survey` of the sound. The segmenters are `amplitude` (with its
rules for `syllables`, `whistles` and `pulses`), `learned`, `whisperseg` and `clips`. They read `blocks` of spectra, and
the `envelope` of those.
The `second_pass` then searches for `templates` of the types and makes `changes`; so do a person's `examples`.
"""

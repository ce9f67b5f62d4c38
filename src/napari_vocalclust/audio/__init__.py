"""Recordings, and stretches of them.

`finding` turns folders into a `Recording` each (`recording`), which reads slices by way of `decoding` and
`headers`, is known by its `fingerprint`, and has `metadata` and a `clock`.
`segments` holds stretches as columns. `band` says where an animal's
calls lie, `spectrogram` and `whisper` transform samples, and `synthetic` makes a bird for the demo.
"""

"""Measurements of sounds, as functions from arrays to arrays. `columns` names them all.

`acoustics` gives loudness and the spectrum's figures, and `sequence` the place in a bout. `harmonics` lists the pitches
that a sound may have, `pitch` chooses among them, and `window` finds the same moment in every rendition of a type.
"""

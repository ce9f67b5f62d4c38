"""Numbers about labelings and sounds, as functions from arrays to arrays.

`agreement` scores two labelings by what lines up on their `timeline`. `acoustics` measures sounds.
"""

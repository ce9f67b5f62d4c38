"""Numbers about labelings, as functions from arrays to arrays.

`agreement` scores two labelings by what lines up on their `timeline`. `sampling` bounds the errors that an audit
leaves, and `differences` compares groups of recordings.
"""

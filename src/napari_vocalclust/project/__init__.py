"""The project file. Only this package touches a labeling's rows.

A `project` is a `dataset` (recordings, segments and their `run`) with any number of labelings. A `labeling` answers
the questions in `labels`, and saves each edit of its `state` in its `history`; `table` gives it as rows.
`database` is the SQLite file, and `version1` upgrades an older one.
"""

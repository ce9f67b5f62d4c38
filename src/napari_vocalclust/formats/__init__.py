"""Other tools' annotation files. `registry` lists the formats.

In: `reading` gives `annotations`. `pairing` finds their recordings by their `names`, and `placing` their samples.
A `table` goes from `text` to `cells` to annotations, by what its `columns` and `labels` mean, by the rows of `programs`
and by the user's `hints`. Out: a format's writer is given a `writing.Export`. The other modules are one format each.
"""

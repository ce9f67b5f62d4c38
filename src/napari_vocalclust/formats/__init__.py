"""Other tools' annotation files. `registry` lists the formats.

In: `reading` gives `annotations`, and places them in recordings by their `names`. A `table` goes from `text` to
`cells` to annotations. Out: a format's writer is given a `writing.Export`. The other modules are one format each.
"""

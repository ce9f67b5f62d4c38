"""Other tools' annotation files. `registry` lists the formats.

In: `reading` gives `annotations`, and `locating` places them in recordings by their `names`. Every `table` is read
through `text` or `workbook`, `cells` and `columns`. Out: a format's writer is given a `writing.Export`.
The other modules are one format each.
"""

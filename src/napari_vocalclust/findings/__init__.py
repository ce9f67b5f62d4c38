"""From labels to findings: what changed between days, conditions and animals.

`describe` reads each animal from its `sources`, lists the `quantities` of its clusters, and finds the `changes`.
"""

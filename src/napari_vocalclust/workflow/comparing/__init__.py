"""Agreement between labelings, and descriptions of a repertoire."""

"""The project file, its labelings, and their edits."""

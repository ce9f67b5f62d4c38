"""Bringing labels and recordings into a project, and writing labels out."""

"""Naming the segments of any number of new recordings."""

"""From segments to a vector each."""

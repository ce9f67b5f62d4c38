"""From recordings to a project with clusters, and running those steps again."""

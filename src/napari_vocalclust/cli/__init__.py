"""The command line. `main` runs one of the `commands`, which share `options` and print through `terminal`.

A command loads what it needs when it runs, so that `--help` is instant.
"""

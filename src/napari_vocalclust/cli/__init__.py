"""The command-line front. Handlers import what they need, so that `--help` is instant."""

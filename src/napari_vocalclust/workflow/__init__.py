"""The jobs that both the window and the command run."""

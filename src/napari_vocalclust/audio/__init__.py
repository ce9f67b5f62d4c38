"""Finding recordings, reading slices of them, and spectrograms."""

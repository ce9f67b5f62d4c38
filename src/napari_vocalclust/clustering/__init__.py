"""From features to an embedding, clusters and guesses."""

"""What each key and button does to `labels`, `clusters`, `segments` and `files`, with no Qt."""

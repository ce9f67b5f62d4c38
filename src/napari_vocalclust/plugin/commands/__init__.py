"""What each key and button does, with no Qt: to `labels`, `clusters`, `segments` and `files`, and to `compare`."""

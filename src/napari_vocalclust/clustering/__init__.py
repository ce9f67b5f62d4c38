"""From features to clusters, an embedding and guesses, as functions from arrays to arrays.

`cluster` cuts a `hierarchy` and lays out the `embedding` with UMAP's `optimizer`; `division` serves sounds with no
gaps. `blobs` is the paper's semi-automated method. `spreading` guesses from a few answers, and `classify` from many
labels. `proofreading` finds outliers, look-alikes and exemplars. All of them look for `neighbours`.
"""

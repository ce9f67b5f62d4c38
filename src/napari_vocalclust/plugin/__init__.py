"""The napari front. Only this package imports Qt or napari.

`readers`, `writers` and `window` are what napari.yaml calls. A window's `widgets` turn `keys` into `commands` on its
`controller`, which joins the `layers` and `review` to the state: the `session`, with its `gallery`, `page`,
`coloring`, `measured`, `jobs` and `messages`.
"""

ROLE = "vocalclust"
"""The metadata key that says what one of our layers is."""

"""napari layers that show the session, and the mouse on them. They work on a bare ViewerModel."""

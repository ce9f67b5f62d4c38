"""The napari front: views of a project, and gestures that edit it."""

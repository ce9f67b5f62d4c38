"""What a window knows beside the project: the selection, the colouring, running jobs. No Qt and no napari."""

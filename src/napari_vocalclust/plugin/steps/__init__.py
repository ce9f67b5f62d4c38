"""The steps of the panel, each a magicgui container."""

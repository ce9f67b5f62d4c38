name: napari-vocalclust
display_name: Vocalclust

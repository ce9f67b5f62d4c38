import sys

from napari_vocalclust.cli.main import process

if __name__ == "__main__":
    sys.exit(process())

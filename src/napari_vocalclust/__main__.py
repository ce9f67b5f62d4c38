import sys

from napari_vocalclust.cli.main import main

if __name__ == "__main__":
    sys.exit(main())

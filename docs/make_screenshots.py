"""Take the pictures in docs/images from the finch gy6or6, which is found through VOCALCLUST_SHARED.

xvfb-run -a -s "-screen 0 1440x900x24" python docs/make_screenshots.py
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageQt

IMAGES = Path(__file__).parent / "images"
SHOWN_FOLDER = "~/birds"


def take_pictures(folder: Path) -> None:
    from qtpy.QtTest import QTest
    from qtpy.QtWidgets import QLabel

    from napari_vocalclust.plugin.widgets.controls import breakable
    from napari_vocalclust.plugin.widgets.toast import Toast
    from napari_vocalclust.plugin.window import open_window
    from napari_vocalclust.workflow.boundaries import join_segments

    bird = Path(os.environ["VOCALCLUST_SHARED"], "data", "songs", "bf_gy6or6")
    window = open_window(shutil.copytree(bird, folder / "gy6or6", ignore=shutil.ignore_patterns("*.csv")))
    controller, session, panel = window.controller, window.controller.session, window.panel
    window.main.setGeometry(0, 0, 1440, 860)

    def shoot(name: str) -> None:
        session.jobs.wait()
        session.searches.wait()
        QTest.qWait(1500)
        for label in window.main.findChildren(QLabel):  # the temporary folder means nothing to a reader
            label.setText(label.text().replace(breakable(str(folder)), SHOWN_FOLDER))
        window.main.findChild(Toast).hide()  # as the next click would
        picture = ImageQt.fromqpixmap(window.main.grab()).convert("RGB")
        picture.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(IMAGES / name, optimize=True)

    session.jobs.wait()
    panel.unfold("Segment")
    while controller.spectrogram.preview is None:
        QTest.qWait(50)
    shoot("segment.png")

    controller.files.run()
    session.jobs.wait()
    QTest.qWait(500)
    controller.fit()
    points = session.points[session.labeling.ids_in("3")]
    turns = np.linspace(0, 1.95 * np.pi, 40)[:, None]
    reach = np.percentile(np.abs(points - np.median(points, axis=0)), 95, axis=0) * 1.4 + 25
    controller.embedding.lasso.add_paths(
        [np.median(points, axis=0) + reach * np.hstack([np.cos(turns), np.sin(turns)])],
        edge_width=3,
        edge_color="#2f9bff",
    )
    shoot("window.png")

    controller.review.review_merges()
    shoot("pairs.png")
    controller.labels.clear()

    controller.clusters.show(["3"])
    session.select(controller.gallery.ids[:1])
    controller.segments.join()
    session.searches.wait()
    controller.offers.leave_out(range(4, 5), True)
    shoot("offer.png")
    controller.labels.undo()
    controller.labels.clear()

    controller.bouts.align_on(session.labeling.cluster_id("3"))
    controller.clusters.name_in_song_order()
    controller.bouts.toggle()
    shoot("bouts.png")
    controller.bouts.toggle()
    controller.labels.undo()

    pair = session.labeling.ids_in("3")[0] + np.arange(2)
    with session.labeling.edit("Plant a mistake"):
        session.labeling.guess(join_segments(session.labeling, pair), "3", 1)
    controller.review.suspects()
    shoot("suspect.png")
    controller.labels.accept_suggestion()
    controller.review.audit()
    for _ in range(4):  # simulated confirmations
        controller.labels.accept_suggestion()
    shoot("audit.png")
    controller.labels.clear()
    while session.labeling.undo():
        pass

    automatic = session.labeling.labels()
    session.use(session.project.new_labeling("me"))
    panel.unfold("Label")
    controller.review.guide()
    for _ in range(7):  # simulated answers
        controller.labels.assign(chr(ord("a") + int(automatic[session.current]) - 1))
    shoot("guide.png")

    session.use(session.project.new_labeling("blobs"))
    window.viewer.theme = "light"
    panel.unfold("Blobs")
    controller.blobs.pick_at(points[0])
    controller.blobs.accept()
    controller.blobs.pick_at(session.points[session.labeling.ids_in("")[20]])
    shoot("blobs.png")
    window.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["XDG_CONFIG_HOME"] = temporary  # leaves the user's napari settings alone
        IMAGES.mkdir(exist_ok=True)
        take_pictures(Path(temporary))

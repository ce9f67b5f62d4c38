"""The paper's semi-automated clustering: threshold the density, and accept blob after blob."""

import math

from magicgui.widgets import Slider

from napari_vocalclust.plugin.steps.base import Step

RADII = (1.0, 200.0)
STEPS = 200
"""Both sliders are logarithmic, with this many steps."""


class BlobStep(Step):
    def build(self) -> None:
        self.add_text(
            "A blob is a region with more than θ points within the radius r of every place in it. "
            "Click inside one to see it, and accept it: its points then leave the density."
        )
        self.radius_text = self.add_text()
        self.radius = self._add_slider("The radius of each point's disk; the embedding is 1,000 wide")
        self.threshold_text = self.add_text()
        self.threshold = self._add_slider("How many disks must overlap")
        self.radius.changed.connect(self._set_radius)
        self.threshold.changed.connect(self._set_threshold)
        self.add_button("Find stable settings", self.bench.blobs.tune, "Where the blobs change least with r and θ")
        self.add(self.actions.grid(2, "blobs.accept", "blobs.grow"))
        self.add(self.actions.grid(1, "blobs.accept_all"))
        self._highest = 1
        self._sliding = ""
        self.bench.blobs.changed.connect(self._show_settings)

    def refresh(self) -> None:
        self.enabled = self.session.has_project
        if self.session.has_project and self.native.isVisible() and not self.bench.blobs.is_shown:
            self.bench.blobs.show()

    def on_hidden(self) -> None:
        self.bench.blobs.hide()

    def _add_slider(self, help: str) -> Slider:
        self.add(slider := Slider(min=0, max=STEPS, readout=False, tooltip=help))
        return slider

    def _set_radius(self, step: int) -> None:
        self._slide("blobs.set_radius", RADII[0] * (RADII[1] / RADII[0]) ** (step / STEPS))

    def _set_threshold(self, step: int) -> None:
        self._slide("blobs.set_threshold", round((self._highest + 1) ** (step / STEPS)) - 1)

    def _slide(self, target: str, value: float) -> None:
        self._sliding = target
        self.bench.do(target, value)
        self._sliding = ""

    def _show_settings(self) -> None:
        blobs = self.bench.blobs
        self._highest = max(blobs.highest, blobs.threshold)
        self.radius_text.setText(f"Radius r: {blobs.radius:.3g}")
        self.threshold_text.setText(f"Threshold θ: {blobs.threshold:,}")
        with self.radius.changed.blocked(), self.threshold.changed.blocked():
            if self._sliding != "blobs.set_radius":
                share = math.log(blobs.radius / RADII[0], RADII[1] / RADII[0])
                self.radius.value = round(STEPS * min(max(share, 0), 1))
            if self._sliding != "blobs.set_threshold":
                self.threshold.value = round(STEPS * math.log(blobs.threshold + 1, self._highest + 1))

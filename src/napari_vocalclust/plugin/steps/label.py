"""Labelling by questions, by hand, and by extending what is labelled."""

from magicgui.widgets import ComboBox
from qtpy.QtCore import Qt

from napari_vocalclust.plugin.steps.base import Step


class LabelStep(Step):
    def build(self) -> None:
        self.add_text(
            "The guide shows the segment whose answer teaches most, and guesses all the others. Answer with a "
            "cluster's key, N for a new cluster or X for noise. Stop when few are in doubt; the guesses are kept."
        )
        self.add(self.actions.grid(2, "tours.guide", "tours.sort"))
        self.add_button("Start from no labels…", self.bench.labelings.blank, "In a new, blank labeling")
        self.unassigned = self.add_text()
        self.method = ComboBox(choices=[("Best classifier", "best"), ("The paper's: 5 nearest neighbours", "paper")])
        self.method.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.add(self.method)
        self.extend_labels = self.add_button("Extend labels", lambda: self.bench.labelings.extend(self.method.value))

    def refresh(self) -> None:
        count = len(self.session.labeling.ids_in("")) if self.session.has_project else 0
        self.unassigned.setText(
            f"\nExtending gives the unassigned segments ({count:,} now) the label of those they resemble, "
            "and tags sounds that resemble none as unfamiliar."
        )

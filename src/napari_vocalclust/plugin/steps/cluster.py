"""Clustering: fewer or more clusters at once, or all over again with other settings."""

from magicgui.widgets import Container, Label, Slider

from napari_vocalclust.clustering.settings import ClusterSettings
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.plugin.steps.base import Step
from napari_vocalclust.plugin.steps.form import Form
from napari_vocalclust.project.settings import PRESETS, RunSettings
from napari_vocalclust.wording import counted
from napari_vocalclust.workflow.curating.regroup import cluster_count_range


class ClusterStep(Step):
    def build(self) -> None:
        self.advice = self.add_text()
        self.count = Slider(
            min=1, max=2, tracking=False, readout=False, tooltip="The number of clusters. Your own labels stay"
        )
        self.count.changed.connect(self._recut)
        self.slider = Container(
            widgets=[Label(value="Fewer"), self.count, Label(value="more")], layout="horizontal", labels=False
        )
        self.slider.margins = (0, 0, 0, 0)
        self.add(self.slider)
        self.form = Form(self.session, [*FeatureSettings.options(), *ClusterSettings.options()])
        self.add(self.form)
        self.add_button("Use the paper's recipe", lambda: self._load(**PRESETS["paper"]), "Slow, and needs a download")
        self.add_button("Use the defaults", self._load)
        self.run = self.add_button("Run", self.bench.files.cluster, "The result is a new labeling; your work is kept")

    def refresh(self) -> None:
        session = self.session
        self.run.text = "Cluster again" if session.has_project else "Run"
        limits = cluster_count_range(session.project) if session.has_project else None
        self.slider.visible = limits is not None
        self.advice.setText("")
        if limits is not None:
            count = counted(len(session.labeling.clusters), "cluster")
            self.advice.setText(f"{count}. Too many, or too few? The slider keeps your labels, merges and names.")
            with self.count.changed.blocked():
                self.count.min, self.count.max = limits
                self.count.value = min(max(session.labeling.cut, limits[0]), limits[1])

    def _recut(self, count: int) -> None:
        self.bench.do("labelings.set_cluster_count", count)

    def _load(self, **preset: str) -> None:
        options = RunSettings.from_options(**preset).as_options()
        self.session.set_options(**{name: options[name] for name in self.form.fields})

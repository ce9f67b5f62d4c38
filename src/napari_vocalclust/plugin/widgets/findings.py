"""What changed between days, folders or conditions: the answer, the changes, and a plot that leads to the segments."""

from functools import partial

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QLabel

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.findings import quantities
from napari_vocalclust.findings.describe import Findings
from napari_vocalclust.findings.sources import DAY, SUBFOLDER
from napari_vocalclust.measuring.columns import WINDOW_PITCH
from napari_vocalclust.measuring.window import MeanPicture
from napari_vocalclust.plugin import jobs
from napari_vocalclust.plugin.messages import Notice, significant
from napari_vocalclust.plugin.widgets.controls import Chooser, ask_output, button, row
from napari_vocalclust.plugin.widgets.plots import GroupPlot, WindowPicker
from napari_vocalclust.plugin.widgets.step import Step
from napari_vocalclust.project.colors import UNASSIGNED_COLOR
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.context import context_names
from napari_vocalclust.workflow.measure import DATE_ORDER, mean_picture, pitch_windows, set_pitch_window

MOST_LISTED = 200


class FindingsStep(Step):
    def build(self) -> None:
        self._found: Findings | None = None
        self._labeling: Labeling | None = None
        self._changed, self._outdated = pd.DataFrame(), False
        self._by, self._cluster, self._measure = DAY, "", "pitch_hz"
        self._measures: list[str] = []
        self.by, self.dates = Chooser("What makes the groups of recordings"), Chooser("How the names' dates are read")
        self.changes = Chooser("Each change, with its interval; the clearest first")
        self.cluster, self.measure = Chooser("The cluster", 3), Chooser("The measure")
        self.picker, self.plot = WindowPicker(), GroupPlot()
        self.save = button("Save…", partial(self.controller.do, self._save), "A web page, with figures and tables")
        self.add(row(QLabel("By"), self.by, self.save, stretch=self.by))
        self.add(self.dates)
        self.summary = self.add_text()
        for widget in (self.changes, row(self.cluster, self.measure, stretch=self.measure), self.picker, self.plot):
            self.add(widget)
        self.by.textActivated.connect(self._choose_grouping)
        self.dates.activated.connect(lambda index: self.controller.do(self._answer_dates, index))
        self.changes.activated.connect(self._choose_change)
        self.cluster.textActivated.connect(lambda name: self._draw(name, self._measure))
        self.measure.activated.connect(lambda index: self._draw(self._cluster, self._measures[index]))
        self.plot.picked.connect(lambda *under: self.controller.do(self._pick, *under))
        self.picker.chosen.connect(lambda window_s: self.controller.do(self._choose_window, window_s))

    def refresh(self) -> None:
        session = self.session
        self.enabled = session.has_project
        if (labeling := session.labeling if session.has_project else None) is not self._labeling or labeling is None:
            self._labeling, self._cluster, self._measure = labeling, "", "pitch_hz"
            self._show("")
        if labeling is None or not self.native.isVisible():
            return
        groupings = list(dict.fromkeys([DAY, SUBFOLDER, *context_names(session.project)]))
        self._by = self._by if self._by in groupings else DAY
        self.by.offer(groupings, groupings.index(self._by))
        self._outdated = session.jobs.is_queued(jobs.describe_open)
        if not self._outdated:
            arguments = session.project.path, labeling.name, self._by
            session.jobs.run("Describing", jobs.describe_open, *arguments, then=partial(self._take, labeling))

    def on_hidden(self) -> None:
        self.controller.measurements.watch(False)

    def _take(self, labeling: Labeling, found: Findings | str) -> None:
        if labeling is self._labeling:
            self._show(found)
            self.controller.measurements.watch(self.native.isVisible() and self._found is not None)
        if self._outdated:
            self.refresh()

    def _show(self, found: Findings | str) -> None:
        """Or the text that says why there is nothing to show."""
        self._found = None if isinstance(found, str) else found
        readings = self._found.animals[0].readings if self._found and self._by == DAY else {}
        self._changed = self._found.changed()[:MOST_LISTED] if self._found else pd.DataFrame()
        notes = (
            [note.partition(": ")[2] for note in self._found.notes if "--date-order" not in note] if self._found else []
        )
        self.summary.setText(" ".join([str(found), *notes]))
        self.dates.offer(["Which dates do the names mean?", *readings.values()], 0)
        self.changes.offer(["Choose a change…", *map(_sentence, self._changed.to_dict("records"))], 0)
        self.save.setEnabled(self._found is not None)
        for widget in (self.cluster.parentWidget(), self.picker, self.plot):
            widget.parentWidget().setVisible(self._found is not None)
        self.dates.parentWidget().setVisible(bool(readings))
        self.changes.parentWidget().setVisible(bool(len(self._changed)))
        listed = [(change.cluster, change.measure) for change in self._changed.itertuples()]
        shown = listed[0] if listed and not self._cluster else (self._cluster, self._measure)
        self.changes.setCurrentIndex(listed.index(shown) + 1 if shown in listed else 0)
        self._draw(*shown)

    def _draw(self, cluster: str, measure: str) -> None:
        if self._found is None:
            return
        [animal], [table] = self._found.animals, self._found.renditions.values()
        clusters = list(table["cluster"].cat.categories)
        self._cluster = cluster = cluster if cluster in clusters else clusters[0]
        following = self._found.transitions.loc[self._found.transitions["cluster"] == cluster, "next"].unique()
        self._measures = [*quantities.TITLES, *(quantities.TRANSITION + name for name in following)]
        self._measure = measure = measure if measure in self._measures else "pitch_hz"
        self.cluster.offer(clusters, clusters.index(cluster))
        self.measure.offer(list(map(quantities.title, self._measures)), self._measures.index(measure))
        means, rows = quantities.recording_means(animal, table, cluster, measure), self._found.measurements
        rows = rows[(rows["cluster"] == cluster) & (rows["measure"] == measure)].set_index("group")
        bars = rows[["q1", "mean", "q3"]].reindex(animal.recordings["group"].cat.categories)
        totals = means.assign(total=means["mean"] * means["weight"]).groupby("group")[["total", "weight"]].sum()
        labeling = self.session.labeling
        color = next((c.color for c in labeling.clusters.values() if c.name == cluster), UNASSIGNED_COLOR)
        self.plot.show_means(bars.assign(mean=totals["total"] / totals["weight"]), means, color)
        self.picker.parentWidget().setVisible(measure == WINDOW_PITCH)
        self.picker.show_picture(None, None)
        if measure == WINDOW_PITCH:
            arguments = partial(mean_picture, name=cluster), self.session.project.path, labeling.name
            self.session.jobs.run("Averaging", jobs.on_labeling, *arguments, then=partial(self._show_picture, cluster))

    def _show_picture(self, cluster: str, picture: MeanPicture) -> None:
        if cluster == self._cluster and self._labeling is not None:
            self.picker.show_picture(picture, pitch_windows(self._labeling).get(cluster))

    def _choose_grouping(self, by: str) -> None:
        self._by = by
        self.controller.do(self.refresh)

    def _answer_dates(self, index: int) -> None:
        if index and self._found:
            self.session.project.set_note(DATE_ORDER, list(self._found.animals[0].readings)[index - 1])

    def _choose_change(self, index: int) -> None:
        if index:
            self._draw(*self._changed.iloc[index - 1][["cluster", "measure"]])

    def _choose_window(self, window_s: tuple[float, float] | None) -> None:
        set_pitch_window(self.session.labeling, self._cluster, window_s)

    def _pick(self, recordings: Array, name: str) -> None:
        """The segments that made the figure; for a transition, those that take it."""
        assert self._found is not None
        [table], measure = self._found.renditions.values(), self._measure
        own = table[(table["cluster"] == self._cluster) & table["recording"].isin(recordings)]
        if measure != quantities.RATE:
            values = quantities.values(own, measure)
            own = own[values == 1 if measure.startswith(quantities.TRANSITION) else values.notna()]
        ids = own.index.to_numpy()
        self.controller.gallery.pick(ids[self.session.labeling.has(ids)], f"{self._cluster} in {name}")

    def _save(self) -> None:
        session = self.session
        suggested = session.project.path.with_name(f"{session.project.path.stem} by {self._by}.html".replace("/", " "))
        output, overwrite, _ = ask_output(
            self.native, suggested, "Web page, and a folder of figures and tables (*.html)"
        )
        if output is not None:
            assets = output.with_name(f"{output.stem} figures")
            notice = Notice(f"Wrote {output.name}, and its figures and tables in the folder {assets.name}.")
            saving = {"output": output, "assets": assets, "overwrite": overwrite}
            arguments = session.project.path, session.labeling.name, self._by, saving
            session.jobs.run(
                "Writing the page",
                jobs.save_findings,
                *arguments,
                then=lambda _: session.messages.post("findings", notice),
            )


def _sentence(change: dict) -> str:
    size, low, high = (significant(change[name], sign=True) for name in ("difference", "low", "high"))
    percent = f", {change['percent']:+.1f} %" * bool(np.isfinite(change["percent"]))
    what = f"{change['cluster']}: {quantities.title(change['measure'])}"
    return f"{what} {size} ({low} to {high}){percent}, from {change['a']} to {change['b']}"

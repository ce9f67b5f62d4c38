"""How far labelings agree, and the numbers and figures for a paper."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QDialog,
    QFileDialog,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.evaluation.agreement import NO_SEGMENT
from napari_vocalclust.plugin import jobs
from napari_vocalclust.plugin.messages import Notice
from napari_vocalclust.plugin.widgets.controls import Chooser, ask_output, button, menu_button, row, tooltip
from napari_vocalclust.plugin.widgets.step import Step
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.workflow.compare import MOST_IN_MATRIX, Comparison, Pair
from napari_vocalclust.workflow.consensus import consensus, disagreement, disputed
from napari_vocalclust.workflow.context import context_counts, context_names, context_values, join_context
from napari_vocalclust.workflow.validate import Search, search_settings, split_validation

TOPIC = "compare"
NOTHING_TO_COMPARE = "Tick two or more labelings. Start another, import one, or add files."
PAGE_FILTERS = {
    "Web page (*.html)": None,
    "Web page, and a folder of SVG figures and CSV tables (*.html)": "svg",
    "Web page, and a folder of PDF figures and CSV tables (*.html)": "pdf",
}

MOST_TICK_ROWS = 4
CELL_PX, WIDEST_HEADER_PX, MATRIX_PX = 19, 70, 165
SHADE = 66, 146, 198
SHORT_NAMES = {"": "–", NO_SEGMENT: "none"}


class CompareStep(Step):
    def build(self) -> None:
        self._project: object = None
        self._files: list[Path] = []
        self._comparison = Comparison([], [])
        self._choices: dict[str, Pair | str] = {}
        """What the matrix can show, by a name that outlasts edits: a pair, or a fact of the context."""
        self._chosen, self._outdated = "", False
        self.ticks, self.chooser, self.matrix = Ticks(), Chooser("What the matrix shows: rows × columns"), Matrix()
        self.ignoring = QCheckBox("Leave out unassigned segments", focusPolicy=Qt.FocusPolicy.NoFocus)
        for widget in (self.ticks, self.chooser, self.matrix):
            self.add(widget)
        self.summary = self.add_text()
        self.add(self.ignoring)
        actions: dict[str, tuple[Callable[[], object], str]] = {
            "Disagreement": (self._color_by_disagreement, "Colour by where the ticked differ"),
            "Side by side": (self._side_by_side, "Draw the ticked labelings on the embedding"),
            "Consensus": (self._build_consensus, "A new labeling by majority of the ticked"),
            "Add files…": (self._add_files, "Compare with annotation files or other projects, without importing"),
            "Context…": (self._choose_context, "Join a table of facts about the recordings, to colour and count by"),
            "Validate": (self._validate, "How well four fifths of the open labeling predict the rest"),
            "Tune": (self._tune, "Search for settings that match the open labeling"),
            "Report…": (self._report, "One web page on every labeling"),
            "Study…": (self._study, "The paper's table and box plots, from one project for each animal"),
        }
        menu = QMenu(self.native)
        menu.setToolTipsVisible(True)
        self.commands = {
            text: menu.addAction(text, partial(self.controller.do, run)) for text, (run, _) in actions.items()
        }
        for text, (_, help) in actions.items():
            self.commands[text].setToolTip(help)
        first = [button(text, self.commands[text].trigger, actions[text][1]) for text in ("Add files…", "Report…")]
        self.add(row(*first, menu_button("More", menu)))
        self.ticks.toggled.connect(self.refresh)
        self.ignoring.toggled.connect(lambda _: self.refresh())
        self.chooser.activated.connect(self._choose)
        self.matrix.picked.connect(lambda row, column: self.controller.do(self._pick, row, column))

    def refresh(self) -> None:
        session = self.session
        self.enabled = session.has_project
        if (project := session.project if session.has_project else None) is not self._project:
            self._project, self._files = project, []
            self._show(Comparison([], []))
        if project is None or not self.native.isVisible():
            return
        self.ticks.offer([*project.labeling_names, *map(str, self._files)])
        self._outdated = session.jobs.is_queued(jobs.compare_ticked)
        if not self._outdated:
            files = [file for file in self._files if str(file) in self.ticks.ticked]
            sources = project.path, self._names, files
            if len(self.ticks.ticked) < 2:
                self._show(Comparison([], []))
            else:
                session.jobs.run("Comparing", jobs.compare_ticked, *sources, then=self._compared, **self._options)

    @property
    def _names(self) -> list[str]:
        """The project's ticked labelings."""
        return [name for name in self.session.project.labeling_names if name in self.ticks.ticked]

    @property
    def _options(self) -> dict[str, Any]:
        return {"unassigned": "ignore" if self.ignoring.isChecked() else "cluster"}

    # The matrix

    def _compared(self, comparison: Comparison) -> None:
        self._show(comparison)
        if self._outdated:
            self.refresh()

    def _show(self, comparison: Comparison) -> None:
        self._comparison = comparison
        facts = context_names(self.session.project) if self.session.has_project else []
        self._choices = {f"{pair.a} × {pair.b}": pair for pair in comparison.pairs}
        self._choices |= {f"Clusters by {fact}": fact for fact in facts}
        names = list(self._choices)
        texts = [
            f"ARI {ari:.2f}  {name}"
            if isinstance(choice, Pair) and pd.notna(ari := choice.agreement.scores.ari)
            else name
            for name, choice in self._choices.items()
        ]
        self.chooser.offer(texts, names.index(self._chosen) if self._chosen in names else 0)
        match self._choice():
            case Pair() as pair:
                counts, text = pair.confusion(), " ".join([str(pair), *pair.notes])
            case str(fact):
                counts, text = context_counts(self.session.labeling, fact), f"Segments of the open labeling, by {fact}."
            case None:
                counts, text = pd.DataFrame(), "" if comparison.skipped else NOTHING_TO_COMPARE
        self.matrix.show_counts(counts.iloc[: MOST_IN_MATRIX + 1, : MOST_IN_MATRIX + 1])
        self.summary.setText(" ".join([text, *comparison.skipped[:1]]).strip())

    def _choice(self) -> Pair | str | None:
        return list(self._choices.values())[self.chooser.currentIndex()] if self._choices else None

    def _choose(self, index: int) -> None:
        self._chosen = list(self._choices)[index]
        self._show(self._comparison)
        if isinstance(fact := self._choice(), str):
            values = context_values(self.session.project, self.session.labeling.ids(with_rejected=True), fact)
            self.session.set_coloring(f"context: {fact}", values)

    def _pick(self, row: str, column: str) -> None:
        match self._choice():
            case Pair() as pair:
                self._select_cell(pair, row, column)
            case str(fact):
                ids = self.session.labeling.ids_in(row)
                ids = ids[(context_values(self.session.project, ids, fact) == column).to_numpy()]
                self.controller.gallery.pick(ids, f"{row or 'Unassigned'} with {fact} {column or 'unknown'}")

    def _select_cell(self, pair: Pair, row: str, column: str) -> None:
        """Segments that the open labeling has; with other boundaries than both of the pair's it has none."""
        own = self.session.project.labeling_names
        found = [
            ids
            for name, ids in zip((pair.a, pair.b), pair.agreement.ids_in_cell(row, column), strict=True)
            if name in own
        ]
        ids = np.intersect1d(
            np.concatenate([np.empty(0, np.int64), *found]), self.session.labeling.ids(with_rejected=True)
        )
        if not len(ids) and (not found or any(map(len, found))):
            raise VocalclustError(f"These segments are not in the open labeling. Open or import {pair.a} or {pair.b}.")
        self.controller.gallery.pick(ids, f"{row or 'Unassigned'} in {pair.a}, {column or 'unassigned'} in {pair.b}")

    # The buttons

    def _color_by_disagreement(self) -> None:
        session, names = self.session, self._names
        shares = disagreement(session.project, names, session.labeling.ids(with_rejected=True))
        # Categories, because a ramp between percentiles would hide a few disputes among many agreements.
        differing = (shares * len(names)).round().astype(int).map(f"{{}} of {len(names)} differ".format)
        session.set_coloring("disagreement", differing.where(shares > 0, ""))
        session.messages.say(f"They disagree on {counted(int((shares > 0).sum()))}; the rest are grey.")

    def _build_consensus(self) -> None:
        session, names = self.session, self._names
        session.use(consensus(session.project, names, session.project.free_name("consensus")))
        ids = disputed(session.labeling)
        self.controller.gallery.pick(ids, "Disputed")
        session.messages.say(f"You are now in {session.labeling.name!r}, with {counted(len(ids))} to review.")

    def _validate(self) -> None:
        name = self.session.labeling.name
        self._on_labeling("Validating", split_validation, lambda result: self._post(f"{name}: {result}"))

    def _tune(self) -> None:
        self._on_labeling("Trying settings", search_settings, self._adopt)

    def _adopt(self, search: Search) -> None:
        self.session.set_options(**search.options)
        notice = Notice(f"{search} The next run will use them.", "Save settings…", partial(self._save_search, search))
        self.session.messages.post(TOPIC, notice)

    def _side_by_side(self) -> None:
        if not self._names:
            raise VocalclustError("Tick the labelings to draw.")
        show = partial(show_figure, title="Matched clusters share a colour", parent=self.native)
        self.session.jobs.run("Drawing", jobs.side_by_side_png, self.session.project.path, self._names, then=show)

    def _add_files(self) -> None:
        self._files = list(dict.fromkeys([*self._files, *self._ask_files("Annotation files or projects")]))
        self.refresh()

    def _choose_context(self) -> None:
        title, tables = "A table with one row for each recording", "Tables (*.csv *.tsv *.txt *.xlsx)"
        if path := QFileDialog.getOpenFileName(self.native, title, str(self.session.project.path.parent), tables)[0]:
            self.session.messages.with_encoding(partial(self._join_context, Path(path)))

    def _join_context(self, path: Path, encoding: str | None) -> None:
        notes = join_context(self.session.project, path, encoding)
        self._post(f"Joined {', '.join(context_names(self.session.project))}.", *notes)

    def _report(self) -> None:
        self._write_page(jobs.save_report, self.session.project.path, f"{self.session.project.path.stem}.html")

    def _study(self) -> None:
        if paths := self._ask_files("One project for each animal", f"Projects (*{SUFFIX})"):
            self._write_page(jobs.save_study, paths, "study.html")

    def _write_page(self, job: Callable[..., list[str]], source: object, name: str) -> None:
        output, overwrite, chosen = ask_output(
            self.native, self.session.project.path.with_name(name), ";;".join(PAGE_FILTERS)
        )
        if output is not None:
            saving: dict[str, Any] = {"output": output, "overwrite": overwrite}
            if format := PAGE_FILTERS.get(chosen):
                saving |= {"assets": output.with_name(f"{output.stem} figures"), "figure_format": format}
            done = partial(self._post, f"Wrote {output.name}.")
            self.session.jobs.run(
                "Writing the page", job, source, saving, then=lambda notes: done(*notes[:3]), **self._options
            )

    def _save_search(self, search: Search) -> None:
        suggested = self.session.project.path.with_name("settings.json")
        output, overwrite, _ = ask_output(self.native, suggested, "Settings for vocalclust run --settings (*.json)")
        if output is not None:
            search.save(output, overwrite=overwrite)

    def _ask_files(self, title: str, filter: str = "") -> list[Path]:
        folder = str(self.session.project.path.parent)
        return [Path(path) for path in QFileDialog.getOpenFileNames(self.native, title, folder, filter)[0]]

    def _on_labeling(self, title: str, job: Callable[..., Any], then: Callable[[Any], object]) -> None:
        session = self.session
        session.jobs.run(title, jobs.on_labeling, job, session.project.path, session.labeling.name, then=then)

    def _post(self, *sentences: str) -> None:
        self.session.messages.post(TOPIC, Notice(" ".join(sentences)))


class Ticks(QListWidget):
    """New entries arrive ticked."""

    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setStyleSheet("QListWidget::item { padding: 0; margin: 0 }")
        self._names: list[str] = []
        self.itemChanged.connect(lambda _: self.toggled.emit())

    @property
    def ticked(self) -> list[str]:
        return [name for row, name in enumerate(self._names) if self.item(row).checkState() == Qt.CheckState.Checked]

    def offer(self, names: Sequence[str]) -> None:
        if names == self._names:
            return
        unticked = set(self._names) - set(self.ticked)
        self.clear()
        self._names = list(names)
        for name in names:
            item = QListWidgetItem(name)
            item.setCheckState(Qt.CheckState.Unchecked if name in unticked else Qt.CheckState.Checked)
            item.setToolTip(tooltip(name))
            self.addItem(item)
        self.setFixedHeight(min(len(names), MOST_TICK_ROWS) * self.sizeHintForRow(0) + 2 * self.frameWidth() + 4)


class Matrix(QTableWidget):
    picked = Signal(str, str)
    """The row's and the column's name."""

    def __init__(self) -> None:
        super().__init__()
        self.counts = pd.DataFrame()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setStyleSheet("QHeaderView::section { padding: 0 2px } QTableView { font-size: 9pt }")
        self.verticalHeader().setMaximumWidth(WIDEST_HEADER_PX)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setMinimumSectionSize(CELL_PX)
            header.setMaximumSectionSize(WIDEST_HEADER_PX)
            header.setDefaultSectionSize(CELL_PX)
        self.cellClicked.connect(
            lambda row, column: self.picked.emit(self.counts.index[row], self.counts.columns[column])
        )

    def show_counts(self, counts: pd.DataFrame) -> None:
        """Each cell is shaded by its share of the row."""
        self.counts, values = counts, counts.to_numpy()
        self.clear()
        self.setRowCount(len(counts.index))
        self.setColumnCount(len(counts.columns))
        for names, set_header in (
            (counts.index, self.setVerticalHeaderItem),
            (counts.columns, self.setHorizontalHeaderItem),
        ):
            for place, name in enumerate(names):
                set_header(place, _item(SHORT_NAMES.get(name, name), name or "unassigned"))
        for line, column in np.argwhere(values).tolist():
            item = _item(str(values[line, column]), "Click to select these segments")
            item.setBackground(QColor(*SHADE, round(50 + 170 * values[line, column] / values[line].sum())))
            self.setItem(line, column, item)
        self.resizeColumnsToContents()
        wanted = (len(counts.index) + 2) * self.verticalHeader().defaultSectionSize() + 6
        self.setFixedHeight(min(wanted, max(self.window().height() // 3, MATRIX_PX)))
        self.setVisible(not counts.empty)


def show_figure(png: bytes, title: str, parent: QWidget) -> None:
    """Whole, in a window that does not block."""
    picture, room = QPixmap(), parent.screen().availableSize() * 0.85
    picture.loadFromData(png)
    picture.setDevicePixelRatio(max(picture.width() / room.width(), picture.height() / room.height(), 1))
    dialog = QDialog(parent.window())
    QVBoxLayout(dialog).addWidget(QLabel(pixmap=picture))
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.show()


def _item(text: str, help: str) -> QTableWidgetItem:
    item = QTableWidgetItem(text)
    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
    item.setToolTip(tooltip(help))
    return item

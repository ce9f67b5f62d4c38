"""The embedding's tools, and what lies over its canvas: the legend and the box that asks for a name."""

import html

from qtpy.QtCore import QEvent, QObject, QPoint, Qt
from qtpy.QtWidgets import QCompleter, QFrame, QLabel, QLineEdit, QToolBar, QWidget

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.measured import RANGED, TITLES
from napari_vocalclust.plugin.messages import Question
from napari_vocalclust.plugin.widgets.controls import Actions, Chooser, PlainLabel, fill, row

MOST_IN_LEGEND = 12
NARROWEST_CHOOSER_PX = 60
"""They give way, so that the tools fit a screen 1280 wide."""


class Toolbar(QToolBar):
    def __init__(self, controller: Controller, actions: Actions, canvas: QWidget) -> None:
        super().__init__("Vocalclust tools")
        self.setObjectName("Vocalclust tools")
        self.setMovable(False)
        self._controller, self._session = controller, controller.session
        self.coloring = Chooser("What the points' colours show", 9)
        self.tag = Chooser("Show only segments with a tag, or within a range of a measurement", 8)
        self.limit = Chooser("The recordings that the embedding, gallery, bouts, suspects and audit are limited to", 8)
        self.limit.activated.connect(self._limit)
        self._limiting = row(QLabel(" Limit to"), self.limit, stretch=self.limit)
        for chooser in (self.coloring, self.tag, self.limit):
            chooser.setMinimumWidth(NARROWEST_CHOOSER_PX)
        self.coloring.textActivated.connect(lambda name: controller.do(controller.measurements.color_by, name))
        self.tag.activated.connect(self._filter)
        self._tags: list[str] = []
        self.legend = QLabel(canvas)
        self.legend.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.legend.move(4, 4)
        looks = (QLabel("  Colour by"), self.coloring, QLabel(" Show"), self.tag, self._limiting)
        tools = controller.labels.undo, controller.use_lasso, controller.use_pan, controller.bouts.toggle
        self.addWidget(row(*map(actions.button, tools), *looks, rest := QWidget(), stretch=rest))
        for signal in (self._session.opened, self._session.edited, self._session.restyled, self._session.restructured):
            signal.connect(self._refresh, priority=-1)  # after the embedding, whose legend it shows
        self._refresh()

    def _filter(self, index: int) -> None:
        if index < len(self._tags):
            self._controller.do(self._controller.labels.filter, self._tags[index])
        elif index < len(self._tags) + len(RANGED):
            self._controller.do(self._controller.measurements.ask_range, list(RANGED)[index - len(self._tags)])
            self._refresh()

    def _limit(self, index: int) -> None:
        self._controller.do(self._session.limit_to, ["", *self._session.scopes][index])

    def _refresh(self) -> None:
        session, embedding = self._session, self._controller.embedding
        self.setEnabled(session.has_project)
        colorings = [*(name for name in session.colorings if name not in TITLES), *TITLES]
        self.coloring.offer(colorings, colorings.index(session.color_by))
        self._tags = list(
            dict.fromkeys(["", *(session.labeling.tags_in_use() if session.has_project else []), session.only_tag])
        )
        filters = [*(tag or "all" for tag in self._tags), *(f"{title}…" for title in RANGED)]
        ranges = [session.only_range] * bool(session.only_range)
        self.tag.offer(filters + ranges, len(filters) if ranges else self._tags.index(session.only_tag))
        self.limit.offer(["all", *session.scopes], ["", *session.scopes].index(session.limit))
        self._limiting.setVisible(bool(session.scopes))
        legend = embedding.legend if embedding else []
        lines = [f'<span style="color: {color}">●</span> {html.escape(text[-30:])}' for text, color in legend]
        more = [f"and {len(lines) - MOST_IN_LEGEND:,} more"] * (len(lines) > MOST_IN_LEGEND)
        if session.audio:
            lines = ["After <b>Run</b>, each vocalization will be a point here."]
        elif session.inner_points is not None:
            lines.insert(0, "Inside a selection; <b>I</b> goes back")
        self.legend.setText("<qt>" + "<br>".join(lines[:MOST_IN_LEGEND] + more) + "</qt>")
        self.legend.adjustSize()
        self.legend.setVisible(bool(lines))


class Prompt(QFrame):
    """Asks for one line of text. Enter answers; Esc, or a click elsewhere, leaves it unanswered."""

    def __init__(self, controller: Controller, canvas: QWidget) -> None:
        super().__init__(canvas.window())
        self._controller, self._canvas = controller, canvas
        self._question: Question | None = None
        self.setObjectName("prompt")
        self.setStyleSheet(f"#prompt {{ border: 2px solid {ACCENT}; border-radius: 4px; }}")
        self.label, self.field = PlainLabel(), QLineEdit()
        self.field.installEventFilter(self)
        self.field.returnPressed.connect(self._answer)
        fill(self, self.label, self.field, margin=9)
        self.setFixedWidth(360)
        self.hide()
        controller.session.messages.asked.connect(self._ask)
        controller.session.opened.connect(self._close)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        escaped = event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape
        if escaped or (event.type() == QEvent.Type.FocusOut and event.reason() == Qt.FocusReason.MouseFocusReason):
            self._close()
        return escaped

    def _ask(self, question: Question) -> None:
        self._question = question
        self.label.setText(question.prompt)
        completer = QCompleter(list(question.choices), self.field)
        self.field.setCompleter(completer)
        self.field.setText(question.text)
        self.field.setPlaceholderText(", ".join(question.choices[:20]))
        self.field.selectAll()
        self.adjustSize()
        self.move(self._canvas.mapTo(self.parentWidget(), QPoint((self._canvas.width() - self.width()) // 2, 8)))
        self.show()
        self.raise_()
        self.field.setFocus()

    def _answer(self) -> None:
        question = self._question
        self._close()
        if question is not None:
            self._controller.do(question.then, self.field.text())

    def _close(self) -> None:
        if self._question is not None:
            self._question = None
            self.hide()
            self._canvas.setFocus()

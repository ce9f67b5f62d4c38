"""What the docks are built of: the commands as keys and buttons, and small widgets that keep users' text as text.

Qt would take a cluster named `<b>x</b>` for markup.
"""

import html
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

from qtpy.QtCore import QObject, Qt
from qtpy.QtGui import QAction, QCursor, QKeySequence, QPainter, QPaintEvent
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QBoxLayout,
    QComboBox,
    QFileDialog,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QTextEdit,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.keys import command_table
from napari_vocalclust.plugin.layers.data import ACCENT, ROLE
from napari_vocalclust.plugin.session import KEYS, shortcut

POLL_MS = 40
"""How often a widget looks whether work in the background is done."""
_SHORT = {"Return": "↵", "Left": "←", "Right": "→", "Up": "↑", "Down": "↓"}
_TWINS = {"Return": [QKeySequence("Enter")], "+": [QKeySequence("=")]}
STYLE = f"""
QToolButton {{ padding: 2px 1px; border-radius: 2px; background: rgba(128, 138, 155, 30%); }}
QToolButton:hover {{ background: rgba(128, 138, 155, 55%); }}
QToolButton:disabled {{ background: rgba(128, 138, 155, 10%); }}
QToolButton::menu-indicator {{ image: none; }}
QToolButton:checked {{ background: {ACCENT}; color: white; }}
"""
PROMINENT = f"QPushButton:enabled {{ background: {ACCENT}; color: white; font-weight: bold; }}"


class Actions(QObject):
    """The keys belong to the main window, so they work in every view."""

    def __init__(self, controller: Controller, main: QWidget) -> None:
        super().__init__(main)
        self._controller = controller
        self._keys: dict[QAction, str] = {}
        self._switches: dict[QAction, Callable[[], bool]] = {}
        self.by_command: dict[Callable[[], object], QAction] = {}
        self.groups = command_table(controller)
        for command in chain(*self.groups.values()):
            self.by_command[command.run] = action = self._add(command.key, command.run)
            key = QKeySequence(command.key).toString(QKeySequence.SequenceFormat.NativeText)
            short = _SHORT.get(command.key, key)
            action.setText(f"{command.text}\t{key}")  # a menu then shows the key also while it is left to napari
            action.setIconText(f"{command.text} ({short})" if len(short) <= 2 else command.text)
            action.setToolTip(f"<qt>{command.help}. Key: <b>{key}</b></qt>")
            if command.is_on is not None:
                action.setCheckable(True)
                self._switches[action] = command.is_on
        for key in KEYS:
            self._add(shortcut(key), partial(controller.labels.assign_by_key, key))
        main.addActions(list(self._keys))
        self._keys_on: bool | None = None
        controller.switched.connect(self.refresh)
        QApplication.instance().focusChanged.connect(self.refresh)
        self.refresh()

    def button(self, command: Callable[[], object], text: str = "") -> QToolButton:
        """For a method that is in the table of commands."""
        button = QToolButton()
        action = self.by_command[command]
        if text:  # a button takes its text from its action
            action = QAction(text, button)
            action.setToolTip(self.by_command[command].toolTip())
            action.triggered.connect(self.by_command[command].trigger)
        button.setDefaultAction(action)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setStyleSheet(STYLE)
        return button

    def grid(self, columns: int, *commands: Callable[[], object]) -> QWidget:
        """Buttons of equal width."""
        box = QWidget()
        layout = QGridLayout(box)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for place, command in enumerate(commands):
            button = self.button(command)
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            layout.addWidget(button, *divmod(place, columns))
        return box

    def menu(self, parent: QWidget, *groups: Iterable[Callable[[], object]], title: str = "") -> QMenu:
        """Commands with their keys, and a line between groups."""
        menu = QMenu(title, parent)
        menu.setToolTipsVisible(True)
        for group in groups:
            menu.addSeparator()
            menu.addActions([self.by_command[command] for command in group])
        return menu

    def group_of(self, member: Callable[[], object]) -> list[Callable[[], object]]:
        """All the commands under its heading."""
        return next(runs for group in self.groups.values() if member in (runs := [one.run for one in group]))

    def refresh(self) -> None:
        """Show each switch's state, and leave the keys to napari while the user types or works on other layers."""
        controller = self._controller
        for action, is_on in self._switches.items():
            action.setChecked(is_on())
        active = controller.viewer.layers.selection.active
        keys_on = (
            bool(controller.session.recordings) and not is_typing() and (active is None or ROLE in active.metadata)
        )
        if keys_on != self._keys_on:
            self._keys_on = keys_on
            for action, key in self._keys.items():
                action.setShortcuts([QKeySequence(key), *_TWINS.get(key, [])] if keys_on else [])

    def _add(self, key: str, command: Callable[[], object]) -> QAction:
        action = QAction(self)
        action.triggered.connect(partial(self._trigger, command))
        self._keys[action] = key
        return action

    def _trigger(self, command: Callable[[], object], checked: bool = False) -> None:
        self._controller.do(command)
        self.refresh()


def is_typing() -> bool:
    return isinstance(QApplication.focusWidget(), QLineEdit | QAbstractSpinBox | QTextEdit | QPlainTextEdit)


class PlainLabel(QLabel):
    """Never widens its parent: it wraps, or is cut off."""

    def __init__(self, text: str = "", *, wrap: bool = True) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(wrap)
        self.setSizePolicy(policy)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(text)
        if not self.wordWrap():
            self.setToolTip(tooltip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.wordWrap():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            area = self.contentsRect()
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
            painter.drawText(area, self.alignment(), text)


def tooltip(text: str) -> str:
    return "<qt>" + html.escape(text).replace("\n", "<br>") + "</qt>" if text else ""


def breakable(text: str) -> str:
    """Lets a long path wrap at its slashes and underscores."""
    return "".join(letter + "\u200b" * (letter in "/\\_") for letter in text)


class Chooser(QComboBox):
    """A list that takes no keys, so that they stay with the commands."""

    def __init__(self, help: str, letters: int = 8) -> None:
        super().__init__()
        self.setToolTip(help)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(letters)
        self._texts: list[str] = []

    def offer(self, texts: list[str], index: int) -> None:
        """Only the user's own choice sends `activated`."""
        if texts != self._texts:
            self._texts = texts
            self.clear()
            self.addItems(texts)
            self.view().setMinimumWidth(max(map(self.fontMetrics().horizontalAdvance, texts[:200]), default=0) + 40)
        self.setCurrentIndex(index)


def button(text: str, action: Callable[[], object], help: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(help)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.clicked.connect(lambda: action())
    return widget


def menu_button(text: str, menu: QMenu, help: str = "") -> QToolButton:
    widget = QToolButton()
    widget.setText(f"{text} ▾")
    widget.setToolTip(help)
    widget.setMenu(menu)
    widget.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setStyleSheet(STYLE)
    return widget


def on_right_click(widget: QWidget, menu: QMenu) -> None:
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    widget.customContextMenuRequested.connect(lambda _: menu.popup(QCursor.pos()))


def ask_output(parent: QWidget, suggested: Path, filters: str) -> tuple[Path | None, bool, str]:
    """The path, whether the dialog has had leave to replace it, and the filter chosen."""
    path, chosen = QFileDialog.getSaveFileName(parent, "Save", str(suggested), filters)
    if not path:
        return None, False, ""
    asked = path.lower().endswith(suggested.suffix.lower())
    return Path(path if asked else path + suggested.suffix), asked and Path(path).exists(), chosen


def clear(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        item.widget().hide()
        item.widget().deleteLater()


def row(*widgets: QWidget, stretch: QWidget | None = None) -> QWidget:
    return fill(QWidget(), *widgets, stretch=stretch, kind=QHBoxLayout)


def fill(
    box: QWidget,
    *widgets: QWidget,
    stretch: QWidget | None = None,
    margin: int = 0,
    kind: type[QBoxLayout] = QVBoxLayout,
) -> QWidget:
    """Lay widgets out in `box`, one below the other unless `kind` says otherwise."""
    layout = kind(box)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(3)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretch))
    return box

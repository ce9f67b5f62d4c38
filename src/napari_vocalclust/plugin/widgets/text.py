"""Small widgets that keep users' text as text: Qt would take a cluster named `<b>x</b>` for markup."""

import html
from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QBoxLayout, QComboBox, QHBoxLayout, QLabel, QPushButton, QSizePolicy, QVBoxLayout, QWidget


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


def row(*widgets: QWidget, stretch: QWidget | None = None) -> QWidget:
    return _boxed(QHBoxLayout(), widgets, stretch)


def column(*widgets: QWidget, stretch: QWidget | None = None) -> QWidget:
    return _boxed(QVBoxLayout(), widgets, stretch)


def _boxed(layout: QBoxLayout, widgets: tuple[QWidget, ...], stretch: QWidget | None) -> QWidget:
    box = QWidget()
    box.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretch))
    return box

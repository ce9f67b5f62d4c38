"""The commands as Qt actions: each is a key, and any number of buttons."""

from collections.abc import Callable
from functools import partial
from itertools import chain

from qtpy.QtCore import QObject, Qt
from qtpy.QtGui import QAction, QKeySequence
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QGridLayout,
    QLineEdit,
    QPlainTextEdit,
    QSizePolicy,
    QTextEdit,
    QToolButton,
    QWidget,
)

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.keys import command_table
from napari_vocalclust.plugin.layers.data import ACCENT, ROLE
from napari_vocalclust.plugin.session import KEYS, shortcut

_SHORT = {"Return": "↵", "Left": "←", "Right": "→", "Up": "↑", "Down": "↓"}
_TWINS = {"Return": [QKeySequence("Enter")], "+": [QKeySequence("=")]}
STYLE = f"""
QToolButton {{ padding: 2px 1px; border-radius: 2px; background: rgba(128, 138, 155, 30%); }}
QToolButton:hover {{ background: rgba(128, 138, 155, 55%); }}
QToolButton:disabled {{ background: rgba(128, 138, 155, 10%); }}
QToolButton:checked {{ background: {ACCENT}; color: white; }}
"""


class Actions(QObject):
    """The keys belong to the main window, so they work in every view."""

    def __init__(self, controller: Controller, main: QWidget) -> None:
        super().__init__(main)
        self._controller = controller
        self._keys: dict[QAction, str] = {}
        self._switches: dict[QAction, Callable[[], bool]] = {}
        self.by_command: dict[Callable[[], object], QAction] = {}
        for command in chain(*command_table(controller).values()):
            self.by_command[command.run] = action = self._add(command.key, command.run)
            key = QKeySequence(command.key).toString(QKeySequence.SequenceFormat.NativeText)
            short = _SHORT.get(command.key, key)
            action.setText(command.text)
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

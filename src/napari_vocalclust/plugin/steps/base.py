"""What the steps share."""

from collections.abc import Callable
from functools import partial

from magicgui.widgets import Container, PushButton, Widget
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget

from napari_vocalclust.plugin.bench import Bench
from napari_vocalclust.plugin.views.actions import Actions
from napari_vocalclust.plugin.views.text import PlainLabel


class Step(Container):
    """A subclass adds its widgets in `build`, and shows the session's state in `refresh`."""

    def __init__(self, bench: Bench, actions: Actions) -> None:
        super().__init__(labels=False)
        self.bench, self.session, self.actions = bench, bench.session, actions
        self.margins = (4, 4, 4, 4)
        self.native.layout().setSpacing(5)
        self.build()
        self.native.layout().addStretch()
        self._watcher = _Visibility(self)
        for signal in (self.session.opened, self.session.changed, self.session.options_changed):
            signal.connect(self._refresh_if_shown)
        self.refresh()

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Called when the step is shown, and then after each change. There may be no project."""

    def on_shown(self) -> None:
        self.refresh()

    def on_hidden(self) -> None:
        """Called when the step is folded away or closed."""

    def add(self, widget: Widget | QWidget) -> None:
        """Append a magicgui widget or a Qt one."""
        if isinstance(widget, QWidget):
            holder = Container(labels=False)
            holder.margins = (0, 0, 0, 0)
            holder.native.layout().addWidget(widget)
            widget = holder
        self.append(widget)

    def add_text(self, text: str = "") -> PlainLabel:
        """Wrapped plain text. magicgui's own label would take a user's `<b>` for markup."""
        self.add(label := PlainLabel(text))
        return label

    def add_button(self, text: str, action: Callable[[], object], help: str = "") -> PushButton:
        """A `VocalclustError` from `action` becomes a message."""
        self.append(button := PushButton(text=text, tooltip=help))
        button.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(partial(_report, self.bench, action))
        return button

    def _refresh_if_shown(self) -> None:
        if self.native.isVisible():
            self.refresh()


def _report(bench: Bench, action: Callable[[], object]) -> None:
    with bench.session.messages.reporting():
        action()


class _Visibility(QObject):
    def __init__(self, step: Step) -> None:
        super().__init__(step.native)
        self._step = step
        step.native.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide) and not event.spontaneous():
            _report(self._step.bench, self._step.on_shown if event.type() == QEvent.Type.Show else self._step.on_hidden)
        return False

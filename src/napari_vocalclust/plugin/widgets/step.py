"""What every step is made of: a section that folds, and a form made from settings."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox, LineEdit, PushButton, Widget
from magicgui.widgets.bases import ValueWidget
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.plugin.widgets.controls import Actions, PlainLabel, tooltip
from napari_vocalclust.settings import (
    Option,
)

FIELD_PX = 110


class Step(Container):
    """A subclass adds its widgets in `build`, and shows the session's state in `refresh`."""

    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__(labels=False)
        self.controller, self.session, self.actions = controller, controller.session, actions
        self.margins = (4, 4, 4, 4)
        self.native.layout().setSpacing(5)
        self.build()
        self.native.layout().addStretch()
        self._watcher = _Visibility(self)
        for signal in (
            self.session.opened,
            self.session.edited,
            self.session.restructured,
            self.session.options_changed,
        ):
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
        elif isinstance(widget, CheckBox | ComboBox | PushButton):
            widget.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys stay with the commands
        self.append(widget)

    def add_text(self, text: str = "") -> PlainLabel:
        """Wrapped plain text. magicgui's own label would take a user's `<b>` for markup."""
        self.add(label := PlainLabel(text))
        return label

    def add_commands(self, *commands: Callable[[], object]) -> None:
        """A row of buttons for commands that have keys."""
        self.add(self.actions.grid(len(commands), *commands))

    def add_button(self, text: str, action: Callable[[], object], help: str = "") -> PushButton:
        """A `VocalclustError` from `action` becomes a message."""
        self.add(button := PushButton(text=text, tooltip=help))
        button.clicked.connect(lambda: self.controller.do(action))
        return button

    def _refresh_if_shown(self) -> None:
        if self.native.isVisible():
            self.refresh()


class _Visibility(QObject):
    def __init__(self, step: Step) -> None:
        super().__init__(step.native)
        self._step = step
        step.native.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide) and not event.spontaneous():
            self._step.controller.do(self._step.on_shown if event.type() == QEvent.Type.Show else self._step.on_hidden)
        return False


class Form(Container):
    """Edits `Session.options`. Advanced settings are folded away, unless they are named in `unfolded`."""

    def __init__(self, session: Session, options: Iterable[Option], unfolded: Iterable[str] = ()) -> None:
        super().__init__(labels=False)
        self._session = session
        self.fields: dict[str, tuple[Option, ValueWidget]] = {}
        plain, self._advanced = Container(), Container(visible=False)
        for option in options:
            field = _field(option)
            field.changed.connect(partial(self._store, option.name))
            (self._advanced if option.advanced and option.name not in unfolded else plain).append(field)
            self.fields[option.name] = option, field
        self._more = CheckBox(text="Advanced settings")
        self._more.changed.connect(self._unfold)
        self.extend([plain] * bool(len(plain)) + [self._more, self._advanced] * bool(len(self._advanced)))
        for box in (self, plain, self._advanced):
            box.margins = (0, 0, 0, 0)
            box.native.layout().setSpacing(3)
        self._more.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        session.options_changed.connect(self._load)
        self._load()

    def _unfold(self, unfolded: bool) -> None:
        self._advanced.visible = unfolded

    def _store(self, name: str, value: Any) -> None:
        option, _ = self.fields[name]
        automatic = option.default is None and option.limits is not None and value < option.limits[0]
        self._session.set_options(**{name: None if automatic else option.type(value)})

    def _load(self) -> None:
        for name, (_, field) in self.fields.items():
            value = self._session.options[name]
            value = field.min if value is None else value
            if field.value != value:
                with field.changed.blocked():
                    field.value = value


def _field(option: Option) -> ValueWidget:
    name = option.name.replace("_hz", " frequency").removesuffix("_db").removesuffix("_ms")
    described = {"name": option.name, "label": name.replace("_", " ").capitalize()}
    if option.choices:
        field = ComboBox(choices=option.choices, **described)
        field.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    elif option.type is bool:
        field = CheckBox(**described)
    elif option.limits is None:
        field = LineEdit(**described)
    else:
        low, high = option.limits
        # One below the lowest value stands for "automatic".
        field = FloatSpinBox(min=low - (option.default is None), max=high, step=0.05 if high <= 1 else 1, **described)
        field.native.setDecimals(0 if option.type is int else 2 if high <= 1 else 1)
        field.native.setSuffix(f" {option.unit}" * bool(option.unit))
        field.native.setSpecialValueText("automatic" * (option.default is None))
        field.native.setKeyboardTracking(False)
    field.tooltip, field.min_width = tooltip(option.help), FIELD_PX
    return field

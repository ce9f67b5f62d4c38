"""The spectrogram's settings, as a form that pops up."""

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QLabel, QMenu, QSlider, QWidget, QWidgetAction

from napari_vocalclust.plugin.look import COLORMAP, GREY
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.widgets.controls import button, row


class LookMenu(QMenu):
    def __init__(self, page: Page, parent: QWidget) -> None:
        super().__init__(parent)
        self._page = page
        self.low, self.high, self.length = _number(" kHz"), _number(" kHz"), _number(" ms")
        self.length.setToolTip("Longer is sharper in frequency, and shorter in time")
        self.contrast = QSlider(Qt.Orientation.Horizontal, minimum=-100, maximum=-20)
        self.grey, self.waveform = QCheckBox("Grey scale"), QCheckBox("Waveform")
        self.reset = button("Reset", page.reset_look, "Back to what suits this animal")
        self.low.valueChanged.connect(lambda khz: page.set_band(1000 * khz, page.band[1]))
        self.high.valueChanged.connect(
            lambda khz: page.set_band(page.band[0], min(1000 * khz, page.recording.rate / 2))
        )
        self.length.valueChanged.connect(lambda ms: page.set_window(ms / 1000))
        self.contrast.valueChanged.connect(lambda value: page.set_range(-value))
        self.grey.toggled.connect(lambda on: page.set_look(colormap=GREY if on else COLORMAP))
        self.waveform.toggled.connect(lambda on: page.set_look(waveform=on))
        form = QFormLayout(box := QWidget())
        form.addRow("Frequencies", row(self.low, QLabel("to"), self.high))
        form.addRow("Window", self.length)
        form.addRow("Contrast", self.contrast)
        form.addRow(row(self.grey, self.waveform, self.reset))
        action = QWidgetAction(self)
        action.setDefaultWidget(box)
        self.addAction(action)
        self.aboutToShow.connect(self.refresh)

    def refresh(self) -> None:
        page, look = self._page, self._page.look
        for field, value in (
            (self.low, page.band[0] / 1000),
            (self.high, page.band[1] / 1000),
            (self.length, page.window_s * 1000),
            (self.contrast, -look.range_db),
        ):
            with QSignalBlocker(field):
                field.setValue(value)
        for box, is_on in ((self.grey, look.colormap == GREY), (self.waveform, look.waveform)):
            with QSignalBlocker(box):
                box.setChecked(is_on)


def _number(unit: str) -> QDoubleSpinBox:
    field = QDoubleSpinBox(decimals=3, maximum=9999, suffix=unit, keyboardTracking=False)
    field.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
    return field

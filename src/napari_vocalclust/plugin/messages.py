"""What the window tells the user and asks of them. All of it is plain text, and none of it blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
from psygnal import Signal

from napari_vocalclust.common.errors import EncodingError, VocalclustError

ENCODINGS = ("cp1252", "cp1250", "cp1251", "mac_roman", "shift_jis", "gbk")


@dataclass(frozen=True)
class Notice:
    """Something that stays in view until it is dealt with or dismissed."""

    text: str
    button: str = ""
    action: Callable[[], object] | None = None


@dataclass(frozen=True)
class Question:
    prompt: str
    then: Callable[[str], object]
    choices: Sequence[str] = ()
    text: str = ""


class Messages:
    said = Signal()
    noticed = Signal()
    asked = Signal(Question)

    def __init__(self) -> None:
        self.last, self.is_error = "", False
        self.notices: dict[str, Notice] = {}

    def say(self, text: str, *, is_error: bool = False) -> None:
        self.last, self.is_error = text, is_error
        self.said.emit()

    def post(self, topic: str, notice: Notice) -> None:
        """Show a notice in place of the last one on its topic."""
        self.notices[topic] = notice
        self.noticed.emit()

    def dismiss(self, *topics: str) -> None:
        self.notices = {topic: notice for topic, notice in self.notices.items() if topic not in topics}
        self.noticed.emit()

    def ask(self, prompt: str, then: Callable[[str], object], choices: Sequence[str] = (), text: str = "") -> None:
        self.asked.emit(Question(prompt, then, choices, text))

    def with_encoding(self, read: Callable[[str | None], object], encoding: str | None = None) -> None:
        """Call `read` with no text encoding, and if a file needs one, again with the user's."""
        try:
            read(encoding)
        except EncodingError as error:
            self.say(str(error), is_error=True)
            self.ask("The text is not Unicode. Its encoding:", partial(self.with_encoding, read), ENCODINGS)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error that the user can fix, in place of raising it."""
        try:
            yield
        except VocalclustError as error:
            self.say(str(error), is_error=True)


def significant(value: float, digits: int = 3, sign: bool = False) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-", sign=sign)


def spoken_time(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 90:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

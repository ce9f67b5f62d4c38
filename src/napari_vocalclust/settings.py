"""Settings are declared once; forms, command options and stored records all come from them."""

import dataclasses
import reprlib
import typing
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from napari_vocalclust.errors import VocalclustError

_ACCEPTED: dict[type, Any] = {int: Integral, float: Real, bool: bool, str: (str, Path)}
_LARGEST = 1e30


def setting(
    default: Any,
    help: str,
    *,
    unit: str = "",
    choices: Iterable[str] = (),
    limits: tuple[float, float] | None = None,
    advanced: bool = True,
) -> Any:
    """Declare a field of a `Settings` dataclass. A default of None means "automatic"."""
    described = {"help": help, "unit": unit, "choices": tuple(choices), "limits": limits, "advanced": advanced}
    return dataclasses.field(default=default, metadata=described)


@dataclass(frozen=True)
class Option:
    """One field of a `Settings` dataclass, as a front needs it."""

    name: str
    type: type
    default: Any
    help: str
    unit: str
    choices: tuple[str, ...]
    limits: tuple[float, float] | None
    advanced: bool


@dataclass(frozen=True)
class Settings:
    """Base of each step's settings. Values are checked when they are set."""

    @classmethod
    def options(cls) -> Iterator[Option]:
        hints = typing.get_type_hints(cls)
        for field in dataclasses.fields(cls):
            kind, *_ = typing.get_args(hints[field.name]) or (hints[field.name],)
            yield Option(field.name, kind, field.default, **field.metadata)

    def __post_init__(self) -> None:
        for option in self.options():
            value = getattr(self, option.name)
            if value is None and option.default is None:
                continue
            if not _is_a(option.type, value):
                wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[option.type]
                raise VocalclustError(f"{option.name} is {reprlib.repr(value)}; it must be {wanted}.")
            object.__setattr__(self, option.name, option.type(value))  # plain, so that JSON can hold it
            if option.choices and value not in option.choices:
                raise VocalclustError(f"{option.name} is {value!r}; choose one of: {', '.join(option.choices)}.")
            if option.limits and not option.limits[0] <= value <= option.limits[1]:
                low, high = option.limits
                raise VocalclustError(f"{option.name} is {value}; it must be from {low:.12g} to {high:.12g}.")


def _is_a(kind: type, value: Any) -> bool:
    """To Python, True, NaN and infinity are numbers too."""
    if not isinstance(value, _ACCEPTED[kind]):
        return False
    return kind not in (int, float) or (not isinstance(value, bool) and abs(value) < _LARGEST)

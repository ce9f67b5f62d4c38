"""What the user says about annotation files that do not explain themselves."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_vocalclust.common.errors import VocalclustError

ROLES = ("start", "end", "duration", "label", "file", "low", "high", "accepted", "rejected")
"""What a column can be said to hold."""
REAL, PLAYED = "real", "file"
"""The two clocks of a slowed recording: the animal's, and that of the file as it plays."""
CHOICES = {"time_unit": ("s", "ms", "min", "samples"), "frequency_unit": ("Hz", "kHz"), "clock": (REAL, PLAYED)}

Said = Mapping[str, str]
"""For some of `ROLES` a column's name, or "" for none; and for some of `CHOICES` one of them."""
ColumnMapping = Mapping[str, str | int] | str
"""The same as users give it: {"start": "t0"} or "start=t0,end=t1". A number counts columns from 1."""


@dataclass(frozen=True)
class Hints:
    said: Said = field(default_factory=dict)
    encoding: str | None = None
    """Of the files that are not Unicode."""

    @classmethod
    def of(cls, label_column: str | None, encoding: str | None, columns: ColumnMapping | None) -> Hints:
        if isinstance(columns, str):
            pairs = (item.partition("=") for item in re.split(r",(?= *\w+ *=)", columns) if item.strip())
            columns = {role.strip(): name.strip() for role, _, name in pairs}
        said = {role: str(name) for role, name in (columns or {}).items()}
        for role, name in said.items():
            if role in CHOICES:
                said[role] = next((choice for choice in CHOICES[role] if choice.lower() == name.lower()), "")
                if not said[role]:
                    raise VocalclustError(f"{role} is {name!r}; choose one of: {', '.join(CHOICES[role])}.")
            elif role not in ROLES:
                raise VocalclustError(
                    f"The columns are given as in start=t0,end=t1, and {role!r} is not one of: "
                    f"{', '.join([*ROLES, *CHOICES])}."
                )
        if said.get("end") and said.get("duration"):
            raise VocalclustError("Name a column for the end or for the duration, not both.")
        return cls(said | ({} if label_column is None else {"label": label_column}), encoding)

    @property
    def label(self) -> str | None:
        """The column, tier or list of labels."""
        return self.said.get("label")


NO_HINTS = Hints()

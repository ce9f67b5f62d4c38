"""Names for the arrays that pass between steps."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

Fitted = dict[str, Array]
"""Whatever a step learned, as plain numeric or text arrays: stored in the project, never pickled."""

"""Names for the arrays that pass between steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NO_IDS: Array = np.empty(0, np.int64)

Fitted = dict[str, Array]
"""Whatever a step learned, as plain numeric or text arrays: stored in the project, never pickled."""

import numpy as np
from numpy.typing import NDArray

from gsakit._base.run import Run

# Gives each zlib stream an equal share of `out`, and tells whether all were whole and filled it.
def inflate(chunks: list[bytes], out: NDArray[np.uint8], run: Run) -> bool: ...

import numpy as np
from numpy.typing import NDArray

def locate(wanted: list[str], genes: list[str]) -> tuple[NDArray[np.int64], list[int]]: ...

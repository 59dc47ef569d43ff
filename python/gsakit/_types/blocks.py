"""A block of cells, in the form that the extension borrows."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gsakit._base.errors import InputError
from gsakit._base.run import Run

Floats: TypeAlias = NDArray[np.float64]
ScoreArray: TypeAlias = NDArray[np.float32]

LARGEST_VALUE = 1e30
UNUSED = np.iinfo(np.uint32).max
BORROWED = tuple(map(np.dtype, ["f4", "f8", "i4", "i8"]))


@dataclass(frozen=True)
class Rows:
    """Consecutive cells as stored: a dense matrix, or the three arrays of CSR."""

    values: NDArray[Any]
    indices: NDArray[np.integer] | None
    offsets: NDArray[np.int64] | None
    n_columns: int

    @classmethod
    def dense(cls, values: Any) -> "Rows":
        return cls(_borrowable(values, ["A"]), None, None, values.shape[1])

    @classmethod
    def csr(cls, values: Any, indices: Any, offsets: Any, n_columns: int) -> "Rows":
        indices = np.require(
            indices, np.int32 if indices.dtype == np.int32 else np.int64, ["C", "A"]
        )
        offsets = np.asarray(offsets, np.int64) - int(offsets[0])
        return cls(_borrowable(values, ["C", "A"]), indices, offsets, n_columns)

    @classmethod
    def of(cls, matrix: Any) -> "Rows":
        """The rows of a NumPy or SciPy matrix."""
        if not hasattr(matrix, "tocsr"):
            return cls.dense(matrix)
        matrix = matrix.tocsr()
        end = matrix.indptr[-1]
        return cls.csr(matrix.data[:end], matrix.indices[:end], matrix.indptr, matrix.shape[1])

    def __len__(self) -> int:
        return len(self.values) if self.offsets is None else len(self.offsets) - 1

    def first_bad_value(self) -> tuple[int, int, float] | None:
        """The row, column and value of the first entry that is not a usable number."""
        bad = ~(np.abs(self.values) <= np.float64(LARGEST_VALUE))
        if not bad.any():
            return None
        at = int(bad.argmax())
        if self.offsets is None or self.indices is None:
            return *divmod(at, self.n_columns), float(self.values.flat[at])
        row = int(np.searchsorted(self.offsets, at, side="right")) - 1
        return row, int(self.indices[at]), float(self.values[at])


def _borrowable(values: Any, layout: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    values = np.asarray(values)
    if values.dtype.kind not in "fiub":
        raise InputError(f"The matrix holds {values.dtype} values. Convert them to real numbers.")
    narrow = np.float32 if values.dtype.itemsize <= 2 else np.float64
    return np.require(values, values.dtype if values.dtype in BORROWED else narrow, layout)


@dataclass(frozen=True)
class View:
    """How stored rows become the values that a method sees."""

    n_genes: int
    gene_map: NDArray[np.uint32] | None = None  # each column's gene, or UNUSED
    add_repeats: bool = False  # whether a gene's columns are added, as counts are, or averaged
    target_total: float | None = None  # if set, cells are scaled to it, and log1p is taken
    drop_negative: bool = False  # whether negative values, strays among counts, are read as 0
    # The natural logarithms of two bases: of stored logs that are first turned back into counts,
    # and of the logs that `target_total` asks for.
    stored_unit: float | None = None
    unit: float = 1.0


@dataclass(frozen=True)
class Block:
    rows: Rows
    view: View
    run: Run
    side: Floats | None = None  # a row for each cell, such as its place in an embedding
    sizes: Floats | None = None  # what stands for each cell's total when it is scaled

    def __len__(self) -> int:
        return len(self.rows)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, where vector loads are fastest."""
    size = int(np.prod(shape))
    storage = np.zeros(size + 8)
    start = -storage.ctypes.data % 64 // 8
    return storage[start : start + size].reshape(shape)

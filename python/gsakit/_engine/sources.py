"""Matrices in memory or on disk, read a span of cells at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gsakit._base.errors import InputError
from gsakit._io.gzip_chunks import on_threads
from gsakit._io.spilled import Spilled, has_room
from gsakit._io.stores import Subset
from gsakit._io.text import reading
from gsakit._types.blocks import BORROWED, Rows

# A matrix with at most this many stored values is read, or turned from CSC, in one piece.
SMALL = 16_000_000
_LARGEST_STRIPE = 50_000_000


class Source(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def n_stored(self) -> int: ...
    @property
    def in_memory(self) -> bool: ...
    def read(self, start: int, stop: int) -> Rows: ...


def _guard(path: Path | None) -> AbstractContextManager[None]:
    return nullcontext() if path is None else reading(path, "AnnData")


def _part(array: Any, start: int, stop: int) -> Any:
    """`array[start:stop]`. h5py's own slicing would first fill the result with zeros."""
    if not hasattr(array, "read_direct") or not 0 <= start < stop <= len(array):
        return array[start:stop]
    part = np.empty((stop - start, *array.shape[1:]), array.dtype)
    array.read_direct(part, np.s_[start:stop])
    return part


@dataclass(frozen=True)
class Dense:
    """Over a NumPy, HDF5 or zarr array."""

    array: Any
    path: Path | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    @property
    def n_stored(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def in_memory(self) -> bool:
        return isinstance(self.array, np.ndarray)

    def read(self, start: int, stop: int) -> Rows:
        with _guard(self.path):
            return Rows.dense(_part(self.array, start, stop))


@dataclass(frozen=True)
class Csr:
    """Over three arrays that can be sliced."""

    values: Any
    indices: Any
    offsets: Any
    shape: tuple[int, int]
    path: Path | None = None

    @property
    def n_stored(self) -> int:
        return len(self.values) if self.in_memory else self.values.shape[0]

    @property
    def in_memory(self) -> bool:
        return isinstance(self.values, np.ndarray)

    @property
    def is_borrowed(self) -> bool:
        """Whether the extension reads the values where they are."""
        return self.in_memory and self.values.dtype in BORROWED

    def read(self, start: int, stop: int) -> Rows:
        with _guard(self.path):
            offsets = self.offsets[start : stop + 1]
            span = int(offsets[0]), int(offsets[-1])
            values, indices = _part(self.values, *span), _part(self.indices, *span)
            rows = Rows.csr(values, indices, offsets, self.shape[1])
        if len(rows) != stop - start:
            raise InputError("The sparse matrix is damaged: it lacks rows. Rebuild it.")
        return rows


def _to_scipy(rows: Rows) -> Any:
    from scipy.sparse import csr_array

    try:
        matrix = csr_array((rows.values, rows.indices, rows.offsets), (len(rows), rows.n_columns))
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"The sparse matrix is damaged: {error}. Rebuild it.") from None
    return matrix


class Unpacked:
    """A compressed matrix, which its first pass copies to temporary files for the later ones."""

    in_memory = False

    def __init__(self, packed: Dense | Csr, resources: ExitStack) -> None:
        self.shape, self.n_stored = packed.shape, packed.n_stored
        # What a last pass reads, since no copy would be of use after it.
        self.best: Dense | Csr = packed
        self._packed, self._resources = packed, resources
        self._copies: list[Spilled] = []
        self._lengths: list[NDArray[np.int64]] = []
        self._next = 0

    def read(self, start: int, stop: int) -> Rows:
        rows = self.best.read(start, stop)
        if self.best is self._packed:
            try:
                self._copy(rows, start, stop)
            except OSError:  # The disk filled, so each pass unpacks.
                self._drop_copies()
        return rows

    def _drop_copies(self) -> None:
        for copy in self._copies:
            copy.close()
        self._copies, self._lengths = [], []

    def _copy(self, rows: Rows, start: int, stop: int) -> None:
        parts = [part for part in (rows.values, rows.indices) if part is not None]
        if start == 0:
            self._drop_copies()
            self._next = 0
            if has_room(self.n_stored * sum(part.itemsize for part in parts)):
                self._copies = [Spilled(self._resources, part) for part in parts]
        if not self._copies or start != self._next:
            return
        for copy, part in zip(self._copies, parts, strict=True):
            copy.append(part)
        self._next = stop
        if rows.offsets is not None:
            self._lengths.append(np.diff(rows.offsets))
        if stop < self.shape[0]:
            return
        if rows.offsets is None:
            self.best = Dense(self._copies[0])
        else:
            offsets = np.cumsum(np.concatenate([[0], *self._lengths]))
            self.best = Csr(self._copies[0], self._copies[1], offsets, self.shape)


class _Stripes:
    """A compressed dense array, read by whole rows of chunks so that each is unpacked once."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape = array, array.shape
        self._first, self._held = 0, array[:0]

    def __getitem__(self, span: slice) -> NDArray[Any]:
        end = self._first + len(self._held)
        if not self._first <= span.start <= end:
            self._first, self._held, end = span.start, self._held[:0], span.start
        if span.stop > end:
            more = self._array[end : span.stop + -span.stop % self._array.chunks[0]]
            self._held = np.concatenate([self._held[span.start - self._first :], more])
            self._first = span.start
        return self._held[span.start - self._first : span.stop - self._first]


def _is_compressed(array: Any) -> bool:
    """By HDF5's name for it, or zarr's."""
    return bool(getattr(array, "compression", None) or getattr(array, "compressors", None))


class Transposed:
    """A CSC matrix, turned a panel of genes at a time into CSR in a temporary file."""

    in_memory = False

    def __init__(self, by_gene: Csr, resources: ExitStack, panel_values: int) -> None:
        self.shape = by_gene.shape[::-1]
        self.n_stored = by_gene.n_stored
        self._panels = []
        files: list[Spilled] = []
        for start, stop in _panels(np.asarray(by_gene.offsets[:]), panel_values):
            panel = _to_scipy(by_gene.read(start, stop)).T.tocsr()
            parts = panel.data, panel.indices.astype(np.int32), panel.indptr.astype(np.int64)
            files = files or [Spilled(resources, part) for part in parts]
            arrays = [file.append(part) for file, part in zip(files, parts, strict=True)]
            self._panels.append(Csr(arrays[0], arrays[1], arrays[2], panel.shape))

    def read(self, start: int, stop: int) -> Rows:
        from scipy.sparse import hstack

        return Rows.of(hstack([_to_scipy(panel.read(start, stop)) for panel in self._panels]))


def _panels(offsets: NDArray[np.integer], most_values: int) -> Iterator[tuple[int, int]]:
    cuts = np.flatnonzero(np.diff(offsets[:-1] // most_values)) + 1
    return pairwise([0, *cuts.tolist(), len(offsets) - 1])


def as_source(
    matrix: Any, resources: ExitStack, path: Path | None, may_load: bool, threads: int = 1
) -> Source:
    """A source for a NumPy or SciPy matrix, or one in an AnnData file.

    With `may_load`, a small matrix on disk is read once, not once a pass.
    """
    if isinstance(matrix, Subset):
        return matrix
    group = getattr(matrix, "group", None)
    layout = getattr(matrix, "format", None)
    if layout not in ("csr", "csc") and hasattr(matrix, "tocsr"):
        matrix, layout = matrix.tocsr(), "csr"

    source: Dense | Csr
    if layout is None:
        values = matrix
        striped = _is_compressed(matrix) and matrix.chunks[0] * matrix.shape[1] <= _LARGEST_STRIPE
        source = Dense(_Stripes(matrix) if striped else matrix, path)
    else:
        names = ["data", "indices", "indptr"]
        with _guard(path):
            values, indices, offsets = (
                getattr(matrix, name) if group is None else group[name] for name in names
            )
        n_cells, n_genes = map(int, matrix.shape)
        stored = on_threads(values, threads), on_threads(indices, threads)
        source = Csr(*stored, offsets, (n_cells, n_genes), path)
        if layout == "csc":
            by_gene = Csr(*stored, offsets, (n_genes, n_cells), path)
            if by_gene.n_stored > SMALL or not (may_load or by_gene.in_memory):
                return Transposed(by_gene, resources, SMALL)
            return as_source(_to_scipy(by_gene.read(0, n_genes)).T.tocsr(), resources, None, False)
    if source.in_memory or not may_load or source.n_stored > SMALL:
        return Unpacked(source, resources) if _is_compressed(values) else source
    rows = source.read(0, source.shape[0])
    return (
        Dense(rows.values)
        if layout is None
        else Csr(rows.values, rows.indices, rows.offsets, source.shape)
    )

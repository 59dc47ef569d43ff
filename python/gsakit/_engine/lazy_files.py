"""The file behind a Dask array that AnnData's `read_lazy` made.

Its own chunks are short, and each is copied twice on its way out of the file. Workers that read
gsakit's blocks straight from the file take half the time.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gsakit._engine.sources import Csr
from gsakit._io.gzip_chunks import on_threads
from gsakit._io.stores import open_group
from gsakit._types.blocks import Rows

_READER = "make_dask_chunk"


@dataclass(frozen=True)
class LazyFile:
    """A CSR matrix that any process can open."""

    store: Any  # an h5ad's path, or a zarr's sparse dataset
    element: str
    shape: tuple[int, int]

    @classmethod
    def behind(cls, array: Any) -> "LazyFile | None":
        """None unless the array is the whole stored matrix, with nothing done to it."""
        is_csr = getattr(array._meta, "format", None) == "csr"
        if not (is_csr and len(array.dask.layers) == 1 and array.name.startswith(_READER)):
            return None
        match getattr(array.dask.layers[array.name], "indices", None):
            case [(partial(func=read, args=(store, str(element))), None), *_] if (
                read.__module__.startswith("anndata.")
                and (isinstance(store, Path) or hasattr(store, "group"))
            ):
                return cls(store, element, array.shape)
        return None

    @contextmanager
    def _opened(self) -> Iterator[Csr]:
        with ExitStack() as resources:
            path = self.store if isinstance(self.store, Path) else None
            group = self.store.group if path is None else open_group(path, resources)[self.element]
            stored = on_threads(group["data"], 1), on_threads(group["indices"], 1)
            yield Csr(*stored, group["indptr"], self.shape, path)

    @property
    def n_stored(self) -> int:
        with self._opened() as matrix:
            return matrix.n_stored

    def read(self, start: int, stop: int) -> Rows:
        with self._opened() as matrix:
            return matrix.read(start, stop)

"""A gzipped vector in an HDF5 file, unpacked on several threads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsakit import _core
from gsakit._base.run import Run


@dataclass(frozen=True)
class _Inflating:
    dataset: Any
    threads: int

    @property
    def shape(self) -> tuple[int]:
        return self.dataset.shape

    def __getitem__(self, span: slice) -> NDArray[Any]:
        start, stop, _ = span.indices(self.shape[0])
        length = self.dataset.chunks[0]
        firsts = range(start - start % length, stop, length)
        if start < stop and (chunks := self._stored(firsts)):
            whole = np.empty(len(chunks) * length, self.dataset.dtype)
            if _core.packed.inflate(chunks, whole.view(np.uint8), Run(self.threads)):
                return whole[start - firsts[0] : stop - firsts[0]]
        # HDF5 knows what a chunk that is absent or unpacked stands for, and reports a damaged one.
        return self.dataset[span]

    def _stored(self, firsts: range) -> list[bytes] | None:
        try:
            found = [self.dataset.id.read_direct_chunk((first,)) for first in firsts]
        except OSError, RuntimeError, ValueError:
            return None
        return None if any(skipped for skipped, _ in found) else [chunk for _, chunk in found]


def on_threads(array: Any, threads: int) -> Any:
    """The array; or a quicker stand-in that takes slices, if gzip is all that HDF5 did to it."""
    if getattr(array, "compression", None) != "gzip" or array.ndim != 1:
        return array
    is_plain = array.id.get_create_plist().get_nfilters() == 1 and array.dtype.kind in "fiu"
    return _Inflating(array, threads) if is_plain else array

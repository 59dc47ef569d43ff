"""One pass that sums the counts of each sample's cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gsakit import _core
from gsakit._engine.cells import Cells
from gsakit._inputs.scale import LARGEST_LOG_VALUE, NEAR_LARGEST, Tally
from gsakit._types.blocks import UNUSED, Block, Floats

_TALLIES = ("nonzero", "negative", "fractional", "near_large", "large")


@dataclass(frozen=True)
class _Samples:
    rows: NDArray[np.uint32]
    near_large: float = NEAR_LARGEST
    large: float = LARGEST_LOG_VALUE


def _add(block: Block, sums: Floats) -> None:
    assert block.side is not None
    _core.counts.add_by_sample(block, _Samples(block.side[:, 0].astype(np.uint32)), sums)


def sum_by_sample(cells: Cells, rows: NDArray[np.intp]) -> tuple[Floats, list[Tally]]:
    """Samples x genes, and the kinds of value in each sample. Cells of row -1 are left out."""
    n_genes = cells.view.n_genes
    side = np.where(rows < 0, UNUSED, rows).astype(np.float64)[:, None]
    n_samples = int(rows.max()) + 1
    size = n_samples * (n_genes + len(_TALLIES))
    # Each block fetches all the sums from memory again.
    cells = cells.beside(side).for_last_pass().in_tall_blocks()
    totals = cells.accumulate("summing", (size,), _add)
    sums, rest = np.split(totals, [n_samples * n_genes])
    counted = rest.reshape(n_samples, -1).astype(int).tolist()
    tallies = [Tally(**dict(zip(_TALLIES, counts, strict=True))) for counts in counted]
    return sums.reshape(n_samples, n_genes), tallies

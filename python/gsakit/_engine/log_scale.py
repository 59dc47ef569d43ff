"""Which log scale a matrix is on, as a few of its cells show it.

Most single-cell logs are log(1 + count * total / the cell's total) in some base. Undoing the log in
the right base then gives every cell the same total, and such values convert exactly.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gsakit import _core
from gsakit._engine.cells import Cells, on_block
from gsakit._engine.storable import storable
from gsakit._types.blocks import Floats, View

# No cell is scaled to more than 2 to this power.
LARGEST_SCALED_LOG = 25

_BASES = {1.0: "e", math.log(2): "2", math.log(10): "10"}
_NEIGHBOURS = 4
# Totals this close are one total, after the rounding of single precision.
_SAME = 1e-4
_LARGEST_LOG = 60
_FEWEST_GENES = 50


@dataclass(frozen=True)
class Probe:
    """Runs of neighbouring cells from across a matrix, without the empty ones."""

    columns: Floats  # as stored
    genes: Floats  # as the view has them

    @classmethod
    def of(cls, cells: Cells, n_runs: int) -> "Probe":
        runs = np.linspace(0, (len(cells) - 1) // _NEIGHBOURS, n_runs).astype(int)
        columns, genes = [], []
        for start in (_NEIGHBOURS * np.unique(runs)).tolist():
            block = cells.few(start, start + _NEIGHBOURS)
            genes.append(on_block(_core.linalg.to_dense, block, start))
            if cells.view.gene_map is not None:
                columns.append(_core.linalg.to_dense(replace(block, view=View(cells.shape[1]))))
        viewed = np.vstack(genes)
        stored = np.vstack(columns) if columns else viewed
        filled = stored.any(axis=1)
        return cls(stored, viewed) if filled.all() else cls(stored[filled], viewed[filled])


def _unlogged(values: Floats, unit: float) -> Floats:
    counts = np.clip(values, 0, _LARGEST_LOG / unit, order="C")
    _core.summaries.unlog(counts, unit)
    return counts


@storable("log_form")
@dataclass(frozen=True)
class LogForm:
    """`log1p` of counts in the base exp(unit), scaled to `total` if all cells have the same."""

    unit: float
    total: float | None

    def __str__(self) -> str:
        base = _BASES.get(self.unit, f"{math.exp(self.unit):g}")
        scaled = "" if self.total is None else f" scaled to {self.total:,.0f} a cell"
        return f"logs in base {base} of counts{scaled}"

    def is_sound(self) -> bool:
        return self.unit > 0 and (self.total is None or self.total > 0)

    def same_as(self, other: "LogForm") -> bool:
        if self.total is None or other.total is None:
            return False
        return self.unit == other.unit and abs(self.total / other.total - 1) <= _SAME

    @classmethod
    def of(cls, probe: Probe, expected: "LogForm | None" = None) -> "LogForm | None":
        """None unless the counts' shares can be had back. One cell can only confirm `expected`."""
        values = probe.columns
        if len(values) == 0 or values.min() < 0:
            return None
        if expected is not None and expected.total is not None:
            totals = _unlogged(values, expected.unit).sum(axis=1)
            if np.abs(totals / expected.total - 1).max() <= _SAME:
                return expected
        # Copies of a cell have one total in every base, and so show nothing.
        sums = values.sum(axis=1)
        values = values[np.append(True, np.abs(np.diff(sums)) > _SAME * sums[1:])]
        if len(values) < 3:
            return None
        for unit in _BASES:
            counts = _unlogged(values[:_NEIGHBOURS], unit)
            if _steps(counts.sum(axis=1)).min() <= _SAME:
                totals = _unlogged(values, unit).sum(axis=1)
                if np.ptp(totals) <= _SAME * totals.max():
                    return cls(unit, float(f"{np.median(totals):.6g}"))
                # Batches that were each scaled to a total of their own.
                if np.mean(_steps(totals) <= _SAME) >= 0.6:
                    return cls(unit, None)
            elif _are_whole(counts[0]) and _are_whole(_unlogged(values, unit)):
                return cls(unit, None)
        return None


def _steps(totals: Floats) -> Floats:
    return np.abs(np.diff(totals)) / np.maximum(totals[1:], totals[:-1]).clip(1e-300)


def _are_whole(counts: Floats) -> bool:
    small = counts[(counts > 0) & (counts < 1000)]
    return len(small) > 0 and bool((np.abs(small - np.round(small)) <= _SAME * small).all())


@storable("log_levels", levels="f8 genes")
@dataclass(frozen=True)
class LogLevels:
    """How high a reference's log values lie, to notice new ones that cannot be converted."""

    form: LogForm | None
    sparse: bool
    levels: Floats  # each gene's mean: with the log undone if `sparse`
    spread: float  # over cells, of the log of their totals if `sparse`; else of all values

    @classmethod
    def of(cls, probe: Probe) -> "LogLevels | None":
        values, form = probe.genes, LogForm.of(probe)
        if not values.any():
            return None
        if 2 * np.count_nonzero(values) > values.size and form is None:
            return cls(None, False, values.mean(axis=0), float(values.std()))
        counts = _unlogged(values, 1.0 if form is None else form.unit)
        return cls(form, True, counts.mean(axis=0), float(np.log1p(counts.sum(axis=1)).std()))

    def difference(self, probe: Probe, shared: NDArray[np.bool_]) -> str | None:
        """How new cells lie elsewhere, on the genes that both have; None if they do not."""
        values, levels = probe.genes[:, shared], self.levels[shared]
        if len(values) == 0:
            return None
        return (self._of_totals if self.sparse else self._of_means)(values, levels)

    def _of_totals(self, values: Floats, levels: Floats) -> str | None:
        """A cell's total, with the log undone, does not depend on its depth."""
        totals = _unlogged(values, 1.0 if self.form is None else self.form.unit).sum(axis=1)
        gaps = np.log1p(totals) - np.log1p(levels.sum())
        if levels.sum() < 0.9 * self.levels.sum():
            # The total of some genes differs between kinds of cell.
            limit = max(math.log(4), 3 * self.spread, 3 * gaps.std())
        else:
            limit = max(math.log(1.5 if self.spread < 0.02 else 2), 3 * self.spread)
        if (far := np.abs(gaps) > limit).mean() <= 0.25:
            return None
        return (
            f"with the log undone, their values add up to about {np.median(totals[far]):,.0f} a "
            f"cell, and the reference's to {levels.sum():,.0f}"
        )

    def _of_means(self, values: Floats, levels: Floats) -> str | None:
        spread, means = levels.std(), values.mean(axis=0)
        # Centred genes have no levels to compare.
        if len(levels) < _FEWEST_GENES or spread <= 0.7 * self.spread:
            return None
        if abs(means.mean() - levels.mean()) <= spread / 2 and 0.75 <= means.std() / spread <= 1.33:
            return None
        return (
            f"their genes lie at {means.mean():.3g} ± {means.std():.3g}, and the reference's at "
            f"{levels.mean():.3g} ± {spread:.3g}"
        )

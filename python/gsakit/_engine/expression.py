"""A matrix as a scorer meets it: its cells, its scale, and its genes' moments."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsakit._base.errors import InputError, examples, warn
from gsakit._base.run import Run
from gsakit._engine.cells import Cells, LocalCells
from gsakit._engine.log_scale import LARGEST_SCALED_LOG, LogForm, LogLevels, Probe
from gsakit._engine.sources import as_source
from gsakit._engine.storable import storable
from gsakit._engine.summaries import Moments, Survey
from gsakit._inputs.matrix import Matrix
from gsakit._inputs.scale import LARGEST_LOG_VALUE, Normalize, is_bulk
from gsakit._stats.tmm import Tmm
from gsakit._types.blocks import UNUSED, Floats, View

LEAST_TARGET_TOTAL = 10_000.0
# Bulk counts are logged as edgeR's log-CPM are: with this added at the mean library size.
PRIOR_COUNT = 2
_LOGS = "log values"


@storable("scale")
@dataclass(frozen=True)
class Scale:
    """What the reference's values looked like, and what was done to them."""

    kind: str
    target_total: float | None = None
    tmm: Tmm | None = None  # for bulk counts, whose sizes it gives in place of their totals
    unit: float = 1.0  # the natural logarithm of the base that they were logged in
    stored: LogForm | None = None  # for logs that were turned back into counts first
    logs: LogLevels | None = None  # for other values that are not counts

    def is_sound(self) -> bool:
        positive = self.unit > 0 and (self.tmm is None or self.tmm.centre > 0)
        return positive and (self.target_total is None or self.target_total > 0)

    @property
    def form(self) -> LogForm | None:
        """Of the logs that the method read, if any cell's counts can be put on it."""
        if self.target_total is not None:
            return LogForm(self.unit, self.target_total) if self.tmm is None else None
        form = None if self.logs is None else self.logs.form
        return None if form is None or form.total is None else form

    def __str__(self) -> str:
        if self.target_total is None:
            return "used as they were"
        if self.stored is not None:
            return f"converted from {self.stored} to {self.form}"
        if self.tmm is None:
            return f"scaled to {self.target_total:,.0f} a cell and logged"
        return "taken as bulk samples, scaled by TMM size factors and logged"


def distinct_genes(
    names: NDArray[np.object_],
) -> tuple[NDArray[np.object_], NDArray[np.uint32] | None]:
    """The distinct names, and each column's place among them unless that is its own."""
    distinct = set(names.tolist())
    if len(distinct) == len(names) and "" not in distinct:
        return names, None
    places, genes = pd.factorize(np.where(names == "", None, names))  # type: ignore[call-overload]
    if unnamed := int((places < 0).sum()):
        warn(f"{unnamed:,} column(s) with no gene id were left out.")
    if repeated := [name for name in names[pd.Index(names).duplicated()] if name]:
        warn(
            f"{len(repeated):,} column(s) repeat a gene's name, such as {examples(repeated, 2)}. "
            "Counts of one gene are added, and log values are averaged."
        )
    return genes, np.where(places < 0, UNUSED, places).astype(np.uint32)


@dataclass(frozen=True)
class Reading:
    """How a call reads its matrices."""

    resources: ExitStack
    run: Run
    n_jobs: int | None
    chunk_size: int | None

    def cells(self, matrix: Matrix) -> Cells:
        values = matrix.values
        shape = int(values.shape[0]), int(values.shape[1])
        common = shape, View(shape[1]), self.run, self.chunk_size, None
        if hasattr(values, "__dask_graph__"):
            from gsakit._engine.cluster import DaskCells

            # Dask already runs a task on each core.
            return DaskCells(*common, values, 1 if self.n_jobs is None else self.run.threads)
        may_load = self.chunk_size is None
        source = as_source(values, self.resources, matrix.path, may_load, self.run.threads)
        return LocalCells(*common, source)


class Expression:
    """Each property makes its pass over the cells when first asked for, and only then."""

    def __init__(
        self,
        matrix: Matrix,
        reading: Reading,
        genes: NDArray[np.object_],
        gene_map: NDArray[np.uint32] | None,
        normalize: Normalize,
        reference: Scale | None = None,
        total: float | None = None,
    ) -> None:
        """`total` is what a method wants the counts of cells scaled to, if it has a wish."""
        self._total = total
        self.matrix, self.genes, self.run = matrix, genes, reading.run
        self._reading, self._gene_map = reading, gene_map
        self.normalize, self._reference = normalize, reference
        self._stored = reading.cells(matrix)

    def __len__(self) -> int:
        return len(self._stored)

    def of_layer(self, layer: str) -> "Expression":
        """Another layer of the same AnnData, taken as counts."""
        if layer not in self.matrix.layers:
            layers = examples((name for name in self.matrix.layers if name is not None), 12)
            raise InputError(
                f"There is no layer {layer!r} for these genes. The layers are: {layers or 'none'}."
            )
        matrix = replace(self.matrix, values=self.matrix.layers[layer])
        return Expression(matrix, self._reading, self.genes, self._gene_map, "auto")

    def siblings(self) -> Iterator["Expression"]:
        """The AnnData's other matrices. Their genes are this one's columns, none of them merged."""
        for values, places in self.matrix.siblings():
            columns = None if places is None else np.where(places < 0, UNUSED, places).astype("u4")
            matrix = replace(self.matrix, values=values)
            yield Expression(matrix, self._reading, self.matrix.genes, columns, "auto")

    def of_matrix(self, matrix: Matrix) -> "Expression":
        """Other cells with the same columns, read in the same way."""
        if matrix is self.matrix:
            return self
        return Expression(
            matrix, self._reading, self.genes, self._gene_map, self.normalize, self._reference
        )

    @cached_property
    def survey(self) -> Survey:
        return self._stored.summarise("checking values", Survey.of, Survey.merge)

    @cached_property
    def holds_counts(self) -> bool:
        return self.survey.tally.count_scale

    @cached_property
    def is_counts(self) -> bool:
        """Whether to treat the values as counts: as they look, unless the caller has said."""
        if self.normalize == "auto":
            return self.holds_counts if self._reference is None else self._as_in(self._reference)
        if self.normalize and self.survey.tally.goes_negative:
            raise InputError(
                "normalize=True needs counts, and the matrix has negative values. Choose the "
                "layer of counts, or pass normalize=False."
            )
        return self.normalize

    @property
    def has_negative(self) -> bool:
        """Whether `logged` has negative values."""
        return self.survey.lowest < 0 and not self.is_counts

    @property
    def _kind(self) -> str:
        if self.holds_counts:
            return "counts"
        return "values that go below 0" if self.survey.tally.goes_negative else _LOGS

    def warn_of_doubtful_scale(self) -> None:
        """Of strays among logs, and where the rule for counts may have misjudged."""
        lowest, highest, tally = self.survey.lowest, self.survey.highest, self.survey.tally
        if self.normalize != "auto" or not tally.large:
            return
        # scanpy's pp.scale leaves these columns behind.
        scaled = self.matrix.var.keys() >= {"mean", "std"}
        could_be_z_score = highest**2 < 2 * len(self)
        if self.holds_counts:
            if scaled and could_be_z_score and not tally.whole:
                warn(
                    "The values exceed 50 and were taken as counts, but var says that they were "
                    "scaled. If so, score the values from before that, or pass normalize=False."
                )
        elif tally.goes_negative and could_be_z_score:
            return
        elif tally.too_large_for_logs:
            warn(
                f"The values run from {lowest:.3g} to {highest:.3g}: too high for logs, and not "
                "counts, which are never negative. They were used as they are. If they are on "
                "the count scale, clip them at 0; if not, pass normalize=False."
            )
        else:
            warn(
                f"The values look like logs, but {tally.large:,} of them exceed "
                f"{LARGEST_LOG_VALUE}, up to {highest:.3g}. All were used as they are. Correct "
                "those few, or pass normalize=True if the values are on the count scale."
            )

    def _as_in(self, reference: Scale) -> bool:
        """Whether the values get to the reference's scale as counts do. Some cannot get there."""
        if reference.form is not None and (self.holds_counts or self._form is not None):
            return self.holds_counts
        if self._kind != reference.kind or reference.stored is not None:
            raise InputError(
                f"The model was fitted on {reference.kind}, {reference}, and the new cells hold "
                f"{self._kind} that cannot be put on that scale. Give values that were made in "
                "the same way (layer=). Or, if you know that the scales then agree, pass "
                "normalize=True to scale and log these, or False not to."
            )
        return reference.target_total is not None

    @cached_property
    def _probe(self) -> Probe:
        # New cells get a closer look, since they often come in several batches.
        cells = self._stored.viewed(View(len(self.genes), self._gene_map))
        return Probe.of(cells, 4 if self._reference is None else 16)

    @cached_property
    def _form(self) -> LogForm | None:
        if self._kind != _LOGS or self.survey.highest > LARGEST_SCALED_LOG:
            return None
        known = self._reference
        return LogForm.of(self._probe, None if known is None else known.stored or known.form)

    def _scale_of_logs(self) -> Scale:
        """They are converted to the scale that the model or the method wants, if they can be."""
        as_it_is, reference = Scale(self._kind), self._reference
        if self.normalize != "auto":
            return as_it_is
        wanted = None if self._total is None else LogForm(1.0, self._total)
        if reference is not None:
            wanted = reference.form
        if wanted is not None and self._form is not None:
            if self._form.same_as(wanted):
                return as_it_is
            return Scale(self._kind, wanted.total, unit=wanted.unit, stored=self._form)
        if reference is not None and reference.logs is not None:
            shared = np.isin(np.arange(len(self.genes)), self._gene_map)  # type: ignore[arg-type]
            if difference := reference.logs.difference(self._probe, shared):
                raise InputError(
                    f"The new cells are on another log scale than the model's: {difference}. They "
                    "cannot be converted exactly. Normalise them as the reference was, or fit and "
                    "score on counts (layer=). To score them as they are, pass normalize=False."
                )
        return as_it_is

    @cached_property
    def _most_copies(self) -> int:
        if self._gene_map is None:
            return 1
        return int(np.bincount(self._gene_map[self._gene_map != UNUSED]).max(initial=1))

    @cached_property
    def unscaled(self) -> Cells:
        """The stored values: for methods that want ranks, which scaling leaves alone."""
        add_repeats = self._most_copies > 1 and (self.is_counts or self.survey.tally.whole)
        return self._stored.viewed(View(len(self.genes), self._gene_map, add_repeats))

    @cached_property
    def counts(self) -> Cells:
        """The stored values, taken as counts: a stray negative one is read as 0."""
        if negative := self.survey.tally.negative:
            warn(
                f"The counts hold {negative:,} negative value(s), down to "
                f"{self.survey.lowest:.3g}, which were read as 0."
            )
        return self._stored.viewed(replace(self.unscaled.view, drop_negative=negative > 0))

    @cached_property
    def _scale_and_sizes(self) -> tuple[Scale, Floats | None]:
        if not self.is_counts:
            return self._scale_of_logs(), None
        counts = self.counts
        samples = partial(counts.each, "size factors")
        if self._reference is not None:
            if (form := self._reference.form) is not None:
                return Scale(self._kind, form.total, unit=form.unit), None
            total, tmm = self._reference.target_total or LEAST_TARGET_TOTAL, self._reference.tmm
            sizes = None if tmm is None else tmm.libraries(samples).sizes
            return Scale(self._kind, total, tmm), sizes
        totals = np.concatenate(self.survey.totals)
        mean_count = totals.sum() / max(self.survey.tally.nonzero, 1)
        if not is_bulk(len(self), mean_count, lambda: self.detected):
            total = self._total or max(LEAST_TARGET_TOTAL, float(np.median(totals)))
            return Scale(self._kind, total), None
        n_seen = np.count_nonzero(self.detected)
        tmm, libraries = Tmm.fit(samples, int(n_seen), lambda at: counts.dense(at, at + 1)[0])
        return Scale(self._kind, float(libraries.sizes.mean()) / PRIOR_COUNT, tmm), libraries.sizes

    @cached_property
    def detected(self) -> Floats:
        """Each gene's number of cells in which it is not 0."""
        cells = self.counts if self.is_counts else self.unscaled
        if cells.view.gene_map is None and not cells.view.drop_negative:
            return self.survey.detected
        return cells.summarise("detected genes", Survey.of, Survey.merge).detected

    @property
    def scale(self) -> Scale:
        return self._scale_and_sizes[0]

    def scale_for_model(self) -> Scale:
        """With what it takes to tell whether new cells are on it."""
        if self.scale.target_total is not None or self.holds_counts:
            return self.scale
        return replace(self.scale, logs=LogLevels.of(self._probe))

    @cached_property
    def logged(self) -> Cells:
        """Log values: counts are scaled to one total, and then `log1p` is taken."""
        scale, sizes = self._scale_and_sizes
        if scale.target_total is None:
            return self.unscaled
        view = replace(self.counts.view, target_total=scale.target_total, unit=scale.unit)
        if scale.stored is not None:
            view = replace(view, stored_unit=scale.stored.unit, add_repeats=True)
        return self._stored.viewed(view, sizes)

    def moments(self, cells: Cells) -> Moments:
        """One pass over `logged`, `counts` or `unscaled`."""
        if len(cells) < 2:
            raise InputError(
                "This method compares cells with one another, and the data has one. Add cells, or "
                "use a method that scores each alone: aucell, ucell, ssgsea, ulm or mean."
            )
        if (total := cells.view.target_total) is None:
            largest = max(self.survey.highest, -self.survey.lowest) * self._most_copies
            return Moments.of(cells, largest)
        if cells.sizes is not None:
            # A size can be less than the sample's total, and so than one of its counts.
            totals = np.concatenate(self.survey.totals) - self.survey.lowest * cells.shape[1]
            total *= (totals / np.where(cells.sizes > 0, cells.sizes, np.inf)).max()
        return Moments.of(cells, np.log1p(total) / cells.view.unit)

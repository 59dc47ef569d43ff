"""Matching a collection of gene sets to the genes of the data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsakit._data.gene_sets import GeneSets
from gsakit._data.names import as_names, count_found, locate
from gsakit._errors import InputError, examples, warn
from gsakit._options import check_count

if TYPE_CHECKING:
    from scipy.sparse import csc_array

LOW_OVERLAP = 0.25  # of all the sets' genes
LOW_COVERAGE = 0.5  # of one set's

Signs = Literal["used", "irrelevant", "refused"]


@dataclass(frozen=True)
class MatchedSets:
    """The sets that a method will use, in the collection's order, as positions in the data.

    Set i holds `members[offsets[i]:offsets[i + 1]]`, in the order of the genes' names.
    """

    names: NDArray[np.object_]
    offsets: NDArray[np.int64]
    members: NDArray[np.uint32]
    weights: NDArray[np.float64] | None
    listed: NDArray[np.int64]
    n_genes: int
    skipped: dict[str, str]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def size(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def coverage(self) -> NDArray[np.float64]:
        return self.size / self.listed

    def used_genes(self) -> NDArray[np.bool_]:
        """Whether each gene of the data is in any set."""
        return np.bincount(self.members, minlength=self.n_genes) > 0

    def total(self, per_member: NDArray[Any]) -> NDArray[Any]:
        """Each set's sum of values that run parallel to `members`."""
        sums = np.zeros(len(self), np.result_type(per_member, np.int64))
        filled = self.size > 0
        sums[filled] = np.add.reduceat(per_member, self.offsets[:-1][filled], dtype=sums.dtype)
        return sums

    def keep_members(self, keep: NDArray[np.bool_]) -> "MatchedSets":
        """The same sets with only the members marked in `keep`."""
        if keep.all():
            return self
        kept = np.flatnonzero(keep)
        return replace(
            self,
            offsets=np.searchsorted(kept, self.offsets),
            members=self.members.take(kept),
            weights=None if self.weights is None else self.weights.take(kept),
        )

    def skip(self, unusable: NDArray[np.bool_], reason: str | Iterable[str]) -> "MatchedSets":
        """Move sets to `skipped`, with one reason or one each. Refuses to leave no set."""
        if not unusable.any():
            return self
        names = self.names[unusable]
        reasons = [reason] * len(names) if isinstance(reason, str) else list(reason)
        if unusable.all():
            raise InputError(f"No gene set can be used. For example, {names[0]!r}: {reasons[0]}.")
        kept = np.repeat(~unusable, self.size)
        return MatchedSets(
            names=self.names[~unusable],
            offsets=np.concatenate([[0], np.cumsum(self.size[~unusable])]),
            members=self.members[kept],
            weights=None if self.weights is None else self.weights[kept],
            listed=self.listed[~unusable],
            n_genes=self.n_genes,
            skipped=self.skipped | dict(zip(names, reasons, strict=True)),
        )

    def between(self, start: int, stop: int) -> "MatchedSets":
        """The sets from `start` up to `stop`."""
        span = slice(self.offsets[start], self.offsets[stop])
        return MatchedSets(
            names=self.names[start:stop],
            offsets=self.offsets[start : stop + 1] - self.offsets[start],
            members=self.members[span],
            weights=None if self.weights is None else self.weights[span],
            listed=self.listed[start:stop],
            n_genes=self.n_genes,
            skipped={},
        )

    def weights_or_ones(self) -> NDArray[np.float64]:
        return np.ones(len(self.members)) if self.weights is None else self.weights

    def frame(self) -> pd.DataFrame:
        """`size` and `coverage`, indexed by `gene_set`."""
        index = pd.Index(self.names, name="gene_set")
        return pd.DataFrame({"size": self.size, "coverage": self.coverage}, index=index)

    def matrix(self) -> "csc_array":
        """Genes x sets, with 1 for a member."""
        from scipy.sparse import csc_array

        parts = np.ones(len(self.members)), self.members.astype(np.int32), self.offsets
        return csc_array(parts, shape=(self.n_genes, len(self)))


def match_sets(
    sets: GeneSets,
    genes: NDArray[np.object_],
    *,
    min_size: int,
    max_size: int | None,
    method: str,
    signs: Signs = "refused",
    other_columns: Mapping[Any, Any] | pd.DataFrame | None = None,
    skip_full: bool = True,
) -> MatchedSets:
    """Find each set's genes among `genes`, which are distinct, and apply the size limits.

    `signs` says what `method` makes of negative weights. When nothing matches, the error names
    any of `other_columns` that would. `skip_full` is for methods that compare a set with the rest.
    """
    check_count("min_size", min_size)
    if max_size is not None:
        check_count("max_size", max_size, min_size)
    if len(sets.genes) == 0:
        raise InputError("The gene sets hold no genes. Give at least one set that lists some.")
    if signs == "refused":
        _refuse_signs(sets, method)

    positions, loose = locate(sets.genes, genes)
    members = positions.astype(np.int32).take(sets.members)
    listed = np.diff(sets.offsets)
    matched = MatchedSets(
        sets.names, sets.offsets, members.view(np.uint32), sets.weights, listed, len(genes), {}
    )
    found = members >= 0
    if sets.weights is not None:
        found &= sets.weights != 0
    matched = matched.keep_members(found)
    if loose and np.bincount(positions[positions >= 0]).max() > 1:
        matched = _merge_spellings(matched)

    size = matched.size
    most = len(genes) if max_size is None else max_size
    unusable = (size < min_size) | (size > most) | (skip_full & (size == len(genes)))

    _report_overlap(sets, genes, positions, loose, other_columns, fatal=unusable.all())

    def reason(size: int, listed: int) -> str:
        if listed == 0:
            return "the set is empty"
        if size < min_size:
            return f"{size} of its {listed} genes are in the data, fewer than min_size={min_size}"
        if size > most:
            return f"{size} of its genes are in the data, more than max_size={max_size}"
        return "it holds every gene of the data, which leaves none to compare it with"

    return matched.skip(unusable, map(reason, size[unusable].tolist(), listed[unusable].tolist()))


def _refuse_signs(sets: GeneSets, method: str) -> None:
    if sets.weights is not None and (negative := sets.weights < 0).any():
        name = sets.names[np.searchsorted(sets.offsets, negative.argmax(), side="right") - 1]
        raise InputError(
            f"{method} cannot use signs, and sets such as {name!r} have negative weights: their "
            "repressed genes would count as induced. Split each set in two with "
            "GeneSets.split_signs() or `gsakit check --split-signs --write-sets`, or use a scorer "
            "that reads signs: ulm, mean, zscore or ucell."
        )


def _merge_spellings(matched: MatchedSets) -> MatchedSets:
    """Count once a gene that a set lists under two spellings."""
    owners = np.repeat(np.arange(len(matched)), matched.size)
    merged = matched.keep_members(
        ~pd.Index(owners * matched.n_genes + matched.members).duplicated()
    )
    return replace(merged, listed=matched.listed - (matched.size - merged.size))


def _report_overlap(
    sets: GeneSets,
    genes: NDArray[np.object_],
    positions: NDArray[np.int64],
    loose: list[int],
    other_columns: Mapping[Any, Any] | pd.DataFrame | None,
    fatal: np.bool_,
) -> None:
    found = int((positions >= 0).sum())
    if found < LOW_OVERLAP * len(positions):
        advice = (
            f"The sets have ids like {examples(sets.genes[:: max(1, len(sets.genes) // 4)])}; "
            f"the data has {examples(genes)}. "
        ) + column_advice(sets.genes, found, other_columns)
        if found == 0:
            raise InputError(f"No gene of the sets is in the data. {advice}")
        message = (
            f"Only {found / len(positions):.1%} of the sets' genes ({found:,} of "
            f"{len(positions):,}) are in the data. {advice}"
        )
        if fatal:
            raise InputError(message)
        warn(message)
    if loose:
        warn(
            f"{len(loose):,} gene(s) matched only after ignoring letter case, spaces or version "
            f"suffixes, such as {sets.genes[loose[0]]!r} to {genes[positions[loose[0]]]!r}."
        )


def column_advice(
    wanted: NDArray[np.object_], found: int, columns: Mapping[Any, Any] | pd.DataFrame | None
) -> str:
    """What to do when only `found` of the wanted genes matched."""
    counts = {
        name: count_found(wanted, as_names(values))
        for name, values in ({} if columns is None else columns).items()
    }
    best = max(counts, key=counts.__getitem__, default=None)
    if best is not None and counts[best] > 2 * found:
        return f"The column {best!r} would match {counts[best]:,}: pass gene_column={best!r}."
    return (
        "Check that both use the same species and kind of id (symbols, Ensembl or Entrez); "
        "GeneSets.rename_genes and `gsakit check --id-map` convert ids."
    )

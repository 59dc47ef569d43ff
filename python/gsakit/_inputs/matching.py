"""Matching a collection of gene sets to the genes of the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsakit._base.errors import InputError, examples, warn
from gsakit._base.log import log
from gsakit._base.options import check_count
from gsakit._inputs.id_kinds import id_map_advice, orthologue_advice
from gsakit._types.gene_sets import GeneSets
from gsakit._types.matched_sets import MatchedSets
from gsakit._types.method import Signs
from gsakit._types.names import as_names, count_found, locate

LOW_OVERLAP = 0.25  # of all the sets' genes
LOW_COVERAGE = 0.5  # of one set's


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
    told: set[str] | None = None,
) -> MatchedSets:
    """Find each set's genes among `genes`, which are distinct, and apply the size limits.

    `signs` says what `method` makes of negative weights. When nothing matches, the error names
    any of `other_columns` that would. `skip_full` is for methods that compare a set with the rest.
    Calls that share a `told` give each kind of warning once between them.
    """
    check_count("min_size", min_size)
    if max_size is not None:
        check_count("max_size", max_size, min_size)
    if len(sets.genes) == 0:
        raise InputError("The gene sets hold no genes. Give at least one set that lists some.")
    maps = getattr(sets, "id_map", None) or []
    collections = getattr(sets, "collections", None)
    sets = sets.settled(genes)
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

    told = set() if told is None else told
    doubts = dict(_doubts(sets, genes, positions, loose, other_columns, maps, unusable.all()))
    if collections and "overlap" not in doubts:
        doubts |= _unmatched_collections(sets, collections, genes, positions, maps)
    for kind, doubt in doubts.items():
        if kind not in told:
            told.add(kind)
            warn(doubt)
    log.info("%d of %d sets fit the data's %d genes", (~unusable).sum(), len(sets), len(genes))

    @cache
    def reason(size: int, listed: int) -> str:
        if listed == 0:
            return "the set is empty"
        if size < min_size:
            return f"{size} of its {listed} genes are in the data, fewer than min_size={min_size}"
        if size > most:
            return f"{size} of its genes are in the data, more than max_size={max_size}"
        return "it holds every gene of the data, which leaves none to compare it with"

    return matched.skip(
        unusable, map(reason, size[unusable].tolist(), listed[unusable].tolist(), strict=True)
    )


def _refuse_signs(sets: GeneSets, method: str) -> None:
    if sets.weights is not None and (negative := sets.weights < 0).any():
        name = sets.names[np.searchsorted(sets.offsets, negative.argmax(), side="right") - 1]
        raise InputError(
            f"{method} cannot use signs, and sets such as {name!r} have negative weights or "
            "genes that end in '-': their repressed genes would count as induced. Split each set "
            "in two with GeneSets.split_signs() or `gsakit check --split-signs --write-sets`, or "
            "use a scorer that reads signs: ulm, mean, zscore or ucell. For a contrast, camera "
            "does."
        )


def _merge_spellings(matched: MatchedSets) -> MatchedSets:
    """Count once a gene that a set lists under two spellings."""
    owners = np.repeat(np.arange(len(matched)), matched.size)
    merged = matched.keep_members(
        ~pd.Index(owners * matched.n_genes + matched.members).duplicated()
    )
    return replace(merged, listed=matched.listed - (matched.size - merged.size))


def _doubts(
    sets: GeneSets,
    genes: NDArray[np.object_],
    positions: NDArray[np.int64],
    loose: list[int],
    other_columns: Mapping[Any, Any] | pd.DataFrame | None,
    maps: list[str],
    fatal: np.bool_,
) -> Iterator[tuple[str, str]]:
    """Each kind of doubt about the match, and its warning. A `fatal` low overlap is refused."""
    found = int((positions >= 0).sum())
    if found < LOW_OVERLAP * len(positions):
        advice = (
            f"The sets have ids like {examples(sets.genes[:: max(1, len(sets.genes) // 4)])}; "
            f"the data has {examples(genes)}. "
        ) + column_advice(sets.genes, found, other_columns, genes, maps)
        if found == 0:
            raise InputError(f"No gene of the sets is in the data. {advice}")
        message = (
            f"Only {found / len(positions):.1%} of the sets' genes ({found:,} of "
            f"{len(positions):,}) are in the data. {advice}"
        )
        if fatal:
            raise InputError(message)
        yield "overlap", message
    if loose:
        message = (
            f"{len(loose):,} gene(s) matched only after ignoring letter case, spaces or version "
            f"suffixes, such as {sets.genes[loose[0]]!r} to {genes[positions[loose[0]]]!r}."
            + orthologue_advice(sets.genes, genes, maps)
        )
        yield "spelling", message


def _unmatched_collections(
    sets: GeneSets,
    collections: Mapping[str, str],
    genes: NDArray[np.object_],
    positions: NDArray[np.int64],
    maps: list[str],
) -> Iterator[tuple[str, str]]:
    """One collection may have another kind of id, which the others' overlap would hide."""
    codes, labels = pd.factorize(as_names(collections.get(name, "") for name in sets.names))
    owners = np.repeat(codes, np.diff(sets.offsets))
    for code, label in enumerate(labels):
        own = np.flatnonzero(np.bincount(sets.members[owners == code]))
        if (found := int((positions[own] >= 0).sum())) < LOW_OVERLAP * len(own):
            message = (
                f"Only {found:,} of the {len(own):,} genes of the collection {label!r} are in the "
                f"data. It has ids like {examples(sets.genes[own])}; the data has "
                f"{examples(genes)}. {id_map_advice(sets.genes[own], genes, maps)}"
            )
            yield f"overlap of {label}", message


def column_advice(
    wanted: NDArray[np.object_],
    found: int,
    columns: Mapping[Any, Any] | pd.DataFrame | None,
    genes: NDArray[np.object_],
    maps: Sequence[str] = (),
) -> str:
    """What to do when only `found` of the wanted genes are among `genes`, after these `maps`."""
    counts = {
        name: count_found(wanted, as_names(values))
        for name, values in ({} if columns is None else columns).items()
    }
    best = max(counts, key=counts.__getitem__, default=None)
    if best is not None and counts[best] > 2 * found:
        return f"The column {best!r} would match {counts[best]:,}: pass gene_column={best!r}."
    return id_map_advice(getattr(wanted, "listed", wanted), genes, maps)

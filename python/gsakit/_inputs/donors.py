"""Which columns of obs plainly hold the cells' donors, their conditions, or their depth."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsakit._base.errors import InputError, examples
from gsakit._inputs.design import labels_of
from gsakit._inputs.labels import Labels, read_labels, refuse_measurement
from gsakit._types.names import plain_name

# More rows than this for each donor are cells, not bulk samples.
MOST_REPEATS = 10
MOST_GROUPS = 5000

_DONOR = re.compile(
    r"(.*(donor|patient|sample|subject|individual|participant|specimen|mouse|animal|replicate)"
    r"|ind|indiv|rep|library|origident)(s|ids?|names?|no|num|number|uuid|code|label)?"
)
_CONDITION = re.compile(
    r".*(condition|treat|stimul|timepoint|genotype|perturb).*"
    r"|(cond|stim|time|day|week|visit|drug|dose|disease|diagnosis|tissue)(status|state|type|group)?"
)
_DEPTH = re.compile(
    r"ngenes?(bycounts)?|nfeatures?(rna|originalexp)?|detected"
    r"|(total|n)(counts?|umis?)(rna|originalexp)?"
)


def names_donors(header: Hashable) -> bool:
    return _DONOR.fullmatch(plain_name(header)) is not None


def names_conditions(header: Hashable) -> bool:
    return _CONDITION.fullmatch(plain_name(header)) is not None


def names_depth(header: Hashable) -> bool:
    return _DEPTH.fullmatch(plain_name(header)) is not None


class Factor(NamedTuple):
    codes: NDArray[np.intp]  # each cell's place among the levels, or -1
    levels: NDArray[Any]


def read_factor(labels: Labels, obs: pd.DataFrame, what: str) -> Factor:
    """`read_labels`, where a stray space makes no level of its own and a blank is missing."""
    codes, levels = read_labels(labels, obs, what)
    texts = labels_of(levels)
    merged, distinct = pd.factorize(np.where(texts == "", None, texts))  # type: ignore[call-overload]
    if len(distinct) == len(levels):
        return Factor(codes, levels)
    return Factor(np.append(merged, -1)[codes], distinct)


def crossed(*codes: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each cell's combination of the codes, or -1 if it lacks one; and a cell of each."""
    whole = all(each.min(initial=0) >= 0 for each in codes)
    cells = slice(None) if whole else np.min(codes, axis=0) >= 0
    places = codes[0][cells]
    for each in codes[1:]:
        places = _renumbered(places) * (each.max() + 1) + each[cells]
    places = _renumbered(places)
    rows, members = np.full(len(codes[0]), -1), np.zeros(places.max(initial=-1) + 1, np.intp)
    rows[cells], members[places] = places, np.arange(len(rows))[cells]
    return rows, members


def _renumbered(codes: NDArray[np.intp]) -> NDArray[np.intp]:
    """From 0, in the same order and with no gaps."""
    if codes.max(initial=0) > len(codes):
        return pd.factorize(codes, sort=True)[0]
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def read_groups(labels: Labels, obs: pd.DataFrame, what: str, least: int = 1) -> Factor:
    """Clusters, cell types or conditions: not a measurement, nor the cells' ids."""
    groups = read_factor(labels, obs, what)
    refuse_measurement(*groups, what)
    if not least <= len(groups.levels) <= MOST_GROUPS:
        raise InputError(
            f"There must be {least} to {MOST_GROUPS:,} values in {what}, not "
            f"{len(groups.levels):,} ({examples(groups.levels)}). Give each cell's cluster or "
            "condition."
        )
    return groups


def reference_of(reference: object, groups: Factor) -> int | None:
    if reference is None:
        return None
    matches = np.flatnonzero(labels_of(groups.levels) == labels_of([reference])[0])
    if len(matches) == 0:
        known = examples(groups.levels, 12)
        raise InputError(f"reference={reference!r} is not among the groups: {known}.")
    return int(matches[0])


def nested_donors(obs: pd.DataFrame, groups: Factor, own: object) -> tuple[str, int] | None:
    """A column of donors, each with many cells and all in one group, and its number of donors.

    `own` is the name of the groups' column. Of several, that with the fewest donors is given,
    unless it only repeats the groups.
    """
    found = []
    for name, column in obs.items():
        if name == own or not names_donors(name):
            continue
        donors = np.where(groups.codes < 0, -1, pd.factorize(column)[0])
        count, known = len(crossed(donors)[1]), np.count_nonzero(donors >= 0)
        nested = count == len(crossed(donors, groups.codes)[1])
        if nested and count > 1 and known > MOST_REPEATS * count:
            found.append((count <= len(groups.levels), count, str(name)))
    return (min(found)[2], min(found)[1]) if found else None

"""A collection of gene sets."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, count
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsakit import _core
from gsakit._base.errors import InputError, examples, warn
from gsakit._base.options import check_choice, check_count
from gsakit._types.doubts import Doubt
from gsakit._types.id_maps import id_pairs, new_ids
from gsakit._types.names import Names, as_list, as_names, name_order

Unmapped = Literal["keep", "drop"]

_SIGNS = {"+": 1.0, "-": -1.0, "\N{MINUS SIGN}": -1.0}


def _holds_weights(genes: Any) -> bool:
    """Whether this is a Series of numbers that cannot be Entrez ids."""
    if not isinstance(genes, pd.Series) or genes.dtype.kind not in "fi":
        return False
    return bool((genes % 1 > 0).any() or (genes <= 0).any() or (genes == 1).sum() > 1)


def _plain(data: Any) -> Any:
    """A table or column of polars or pyarrow as pandas."""
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def _genes_and_weights(name: Any, genes: Any) -> tuple[list[Any], list[Any] | None]:
    """One set, as it was given."""
    if type(genes) in (list, tuple, set):  # The usual kinds need none of the tests below.
        return genes if type(genes) is list else list(genes), None
    genes = _plain(genes)
    if _holds_weights(genes):
        genes = genes.to_dict()
    if isinstance(genes, str | bytes) or not isinstance(genes, Iterable):
        raise InputError(f"The set {name!r} must be a list of genes, not {genes!r:.60}.")
    return list(genes), list(genes.values()) if isinstance(genes, Mapping) else None


class GeneSets(Mapping[str, tuple[str, ...]]):
    """An ordered, read-only mapping of set names to genes, with optional signed weights.

    Each set is a collection of genes, or a mapping or Series of their weights. A gene counts once
    in a set, and a set's genes are kept in name order. ``"GENE-"`` is a gene of negative weight,
    and ``"GENE+"`` the gene itself.

    Examples
    --------
    >>> import gsakit as gk
    >>> sets = gk.GeneSets({"p53": ["MDM2", "CDKN1A", "BAX"], "hypoxia": ["VEGFA", "CA9"]})
    >>> sets["hypoxia"]
    ('CA9', 'VEGFA')
    >>> sets.sizes.to_dict()
    {'p53': 3, 'hypoxia': 2}
    """

    # Set i holds genes[members[offsets[i]:offsets[i + 1]]]; `weights` runs parallel to `members`.
    names: NDArray[np.object_]
    genes: NDArray[np.object_]
    offsets: NDArray[np.int64]
    members: NDArray[np.int32]
    weights: NDArray[np.float64] | None
    source: str | None = None  # Where the sets came from, for the record.
    doubts: tuple[Doubt, ...] = ()

    def __init__(self, sets: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> None:
        if isinstance(_plain(sets), pd.DataFrame):
            raise InputError("GeneSets takes a mapping. For a table, call read_gene_sets(table).")
        pairs = list(sets.items() if isinstance(sets, Mapping) else sets)
        lists, weights = [genes for _, genes in pairs], None
        if set(map(type, lists)) != {list}:
            read = [_genes_and_weights(name, genes) for name, genes in pairs]
            lists = [genes for genes, _ in read]
            if any(given is not None for _, given in read):
                weights = list(chain.from_iterable(given or [1.0] * len(x) for x, given in read))
        names, sizes = [name for name, _ in pairs], list(map(len, lists))
        self._fill(names, sizes, *_core.names.factorize(lists), weights)
        vars(self).update(vars(with_signs_read(self)))

    @classmethod
    def from_members(
        cls,
        names: Iterable[Any],
        owners: NDArray[np.integer],
        genes: Iterable[Any],
        weights: Sequence[Any] | NDArray[Any] | None = None,
    ) -> "GeneSets":
        """Build from parallel lists: gene `genes[i]` is in the set `names[owners[i]]`.

        Returns
        -------
        GeneSets
            The sets, in the order of `names`.

        Examples
        --------
        >>> import numpy as np
        >>> import gsakit as gk
        >>> dict(gk.GeneSets.from_members(["a", "b"], np.array([0, 1, 1]), ["X", "Y", "Z"]))
        {'a': ('X',), 'b': ('Y', 'Z')}
        """
        sets, names, owners = cls.__new__(cls), as_list(names), np.asarray(owners, np.intp)
        if isinstance(genes, pd.Categorical):  # Each of its categories is used.
            codes, distinct = genes.codes.astype(np.int32), genes.categories.tolist()
        else:
            codes, distinct = _core.names.factorize([as_list(genes)])
        if (owners[1:] < owners[:-1]).any():
            order = np.argsort(owners, kind="stable")
            owners, codes = owners[order], codes[order]
            weights = None if weights is None else np.asarray(weights)[order]
        sizes = np.diff(np.searchsorted(owners, np.arange(len(names) + 1)))
        sets._fill(names, sizes.tolist(), codes, distinct, weights)
        return sets

    def _fill(
        self,
        names: Iterable[Any],
        sizes: list[int],
        codes: NDArray[np.int32],
        distinct: Iterable[Any],
        weights: Sequence[Any] | NDArray[Any] | None,
    ) -> None:
        """The sets list `sizes` of the `codes` each, in turn. A code is a place in `distinct`."""
        self.names = as_names(names)
        self._positions = dict(zip(self.names.tolist(), count(), strict=False))
        if len(self._positions) < len(self.names):
            repeated = (name for name, copies in Counter(self.names).items() if copies > 1)
            raise InputError(f"Two sets share a name: {examples(repeated)}. Rename or remove one.")

        spellings = np.fromiter(map(str.strip, as_names(distinct).tolist()), object)
        order = name_order(spellings)
        ordered, places = spellings[order], np.empty(len(order), np.int32)
        new = ordered != np.insert(ordered, 0, "")[:-1]
        self.genes = ordered[new]
        places[order] = np.cumsum(new) - 1  # An empty id comes first, and so gets -1.
        self.offsets, members = _core.names.gather_sets(sizes, codes, places)
        self.members, self.weights = members.view(np.int32), None
        if weights is not None:
            owners, genes = np.repeat(np.arange(len(sizes)), sizes), np.append(places, -1)[codes]
            given = np.asarray(pd.to_numeric(weights, errors="coerce"), float)
            self._weigh(owners[genes >= 0], genes[genes >= 0], given[genes >= 0])

    def _weigh(
        self, owners: NDArray[np.intp], genes: NDArray[np.int32], given: NDArray[np.float64]
    ) -> None:
        """Each member takes the weight that it was listed with, which may be more than once."""
        slots = np.searchsorted(self._owners() << 32 | self.members, owners << 32 | genes)
        self.weights = np.empty(len(self.members))
        self.weights[slots] = given
        for bad, fault in [
            (~np.isfinite(given), "a weight that is not a finite number"),
            (self.weights[slots] != given, "two different weights"),
        ]:
            if bad.any():
                raise InputError(
                    f"The gene {self.genes[genes[bad.argmax()]]!r} has {fault} in the set "
                    f"{self.names[owners[bad.argmax()]]!r}. Give it one numeric weight."
                )

    def __getitem__(self, name: str) -> tuple[str, ...]:
        position = self._positions[name]
        return tuple(self.genes[self.members[self.offsets[position] : self.offsets[position + 1]]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __eq__(self, other: object) -> bool:
        if isinstance(other, GeneSets) and (self.weights is not None or other.weights is not None):
            return self._weighted() == other._weighted()
        return super().__eq__(other)

    def __repr__(self) -> str:
        kind = "sets" if self.weights is None else "weighted sets"
        return f"GeneSets({len(self):,} {kind}, {len(self.genes):,} genes: {examples(self, 3)})"

    def __or__(self, other: Mapping[Any, Any]) -> "GeneSets":
        return self.combine(other) if isinstance(other, Mapping) else NotImplemented

    @property
    def sizes(self) -> pd.Series:
        """The number of genes in each set."""
        index = pd.Index(self.names, name="gene_set")
        return pd.Series(np.diff(self.offsets), index=index, name="size")

    @property
    def sought(self) -> NDArray[np.object_]:
        """The ids by which to tell where the data keeps its genes."""
        if not self.doubts:
            return self.genes
        return pd.unique(np.concatenate([self.genes, *(doubt.ids for doubt in self.doubts)]))

    def settled(self, genes: Names) -> "GeneSets":
        """The reading of these sets that fits data with these genes.

        Returns
        -------
        GeneSets
            These sets, or their other reading if the file had two.

        Examples
        --------
        >>> import gsakit as gk
        >>> sets = gk.GeneSets({"cofactors": ["NAD+", "NADP+"]})
        >>> sets.settled(["NAD+", "NADP+", "ATP"])["cofactors"]
        ('NAD+', 'NADP+')
        """
        sets = self
        for doubt in self.doubts:
            replaced = pd.Index(sets.names, dtype=object).isin(doubt.names)
            if replaced.any() and doubt.wins(genes):
                other = doubt.other().settled(genes)
                if not doubt.renames:
                    other = other.filter(name for name in sets.names[replaced] if name in other)
                first = replaced.argmax()
                after = sets.names[first:][~replaced[first:]]
                sets = sets.filter(sets.names[:first]).combine(other, sets.filter(after))
                sets.source, sets.doubts = self.source, ()
                if doubt.warning:
                    warn(doubt.warning)
        return sets

    def _owners(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def _weights_or_ones(self) -> NDArray[np.float64]:
        return np.ones(len(self.members)) if self.weights is None else self.weights

    def _weighted(self) -> dict[str, dict[str, float]]:
        weights = np.split(self._weights_or_ones(), self.offsets[1:-1])
        return {
            name: dict(zip(self[name], values, strict=True))
            for name, values in zip(self, weights, strict=False)
        }

    def _derive(
        self,
        names: Iterable[Any],
        owners: NDArray[np.integer],
        genes: Iterable[Any],
        weights: NDArray[np.float64] | None,
    ) -> "GeneSets":
        derived = self.from_members(names, owners, genes, weights)
        derived.source = self.source
        return derived

    def filter(
        self,
        names: Iterable[str] | str | None = None,
        *,
        pattern: str | None = None,
        min_size: int = 0,
        max_size: int | None = None,
    ) -> "GeneSets":
        """The sets that meet every condition given, in the collection's order.

        Parameters
        ----------
        names
            Keep these sets, each of which must exist.
        pattern
            Keep sets whose name holds a match of this regular expression, in any letter case.
        min_size, max_size
            Limits on the number of genes listed, whatever the data has.

        Returns
        -------
        GeneSets
            A new collection.

        Examples
        --------
        >>> import gsakit as gk
        >>> sets = gk.GeneSets({"p53": ["MDM2", "CDKN1A", "BAX"], "hypoxia": ["VEGFA", "CA9"]})
        >>> list(sets.filter(min_size=3))
        ['p53']
        """
        sizes = np.diff(self.offsets)
        keep = sizes >= check_count("min_size", min_size, 0)
        if max_size is not None:
            keep &= sizes <= check_count("max_size", max_size, min_size)
        if names is not None:
            wanted = [names] if isinstance(names, str) else list(names)
            if unknown := [name for name in wanted if name not in self]:
                raise InputError(
                    f"There is no set {examples(unknown)}. To search the names, use pattern=."
                )
            keep &= pd.Index(self.names, dtype=object).isin(wanted)
        if pattern is not None:
            try:
                search = re.compile(pattern, re.IGNORECASE).search
            except re.error as error:
                raise InputError(f"{pattern!r} is not a regular expression: {error}.") from None
            keep &= np.array([search(name) is not None for name in self], dtype=bool)
        kept = np.repeat(keep, sizes)
        chosen = self._derive(
            self.names[keep],
            np.repeat(np.arange(keep.sum()), sizes[keep]),
            self.genes[self.members[kept]],
            None if self.weights is None else self.weights[kept],
        )
        chosen.doubts = tuple(doubt for doubt in self.doubts if not doubt.renames)
        return chosen

    def combine(self, *others: Mapping[Any, Any]) -> "GeneSets":
        """These sets and then the others'; also written ``a | b``. Names must not repeat.

        If any collection has weights, the genes of those without get the weight 1.

        Returns
        -------
        GeneSets
            A new collection.

        Examples
        --------
        >>> import gsakit as gk
        >>> list(gk.GeneSets({"p53": ["MDM2", "BAX"]}).combine({"hypoxia": ["CA9"]}))
        ['p53', 'hypoxia']
        """
        parts = [self, *(part if isinstance(part, GeneSets) else GeneSets(part) for part in others)]
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        weighted = any(part.weights is not None for part in parts)
        combined = self.from_members(
            chain.from_iterable(parts),
            np.repeat(np.arange(len(sizes)), sizes),
            np.concatenate([part.genes[part.members] for part in parts]),
            np.concatenate([part._weights_or_ones() for part in parts]) if weighted else None,
        )
        sources = dict.fromkeys(part.source for part in parts if part.source)
        combined.source = "; ".join(sources) or None
        combined.doubts = tuple(doubt for part in parts for doubt in part.doubts)
        return combined

    def split_signs(self) -> "GeneSets":
        """Unweighted sets: ``NAME_up`` of the positive weights, ``NAME_down`` of the negative.

        A half with no genes is left out, unless both are empty.

        Returns
        -------
        GeneSets
            A new collection.

        Examples
        --------
        >>> import gsakit as gk
        >>> sets = gk.GeneSets({"MYC": {"TERT": 1, "CDKN1A": -1}})
        >>> dict(sets.split_signs())
        {'MYC_up': ('TERT',), 'MYC_down': ('CDKN1A',)}
        """
        weights = self._weights_or_ones()
        signed = weights != 0
        halves = (2 * self._owners() + (weights < 0))[signed]
        present = np.bincount(halves, minlength=2 * len(self)) > 0
        present[::2] |= ~present[1::2]
        names = as_names(f"{name}_{half}" for name in self for half in ("up", "down"))
        owners = (np.cumsum(present) - 1)[halves]
        return self._derive(names[present], owners, self.genes[self.members[signed]], None)

    def rename_genes(
        self,
        id_map: Mapping[Any, Any] | pd.Series | pd.DataFrame | str | os.PathLike[str],
        *,
        old: str | None = None,
        new: str | None = None,
        unmapped: Unmapped = "keep",
    ) -> "GeneSets":
        """The same sets under other gene ids.

        A gene with several new ids is replaced by all of them. Genes that come to share an id count
        once, with their mean weight. Letter case and Ensembl versions are ignored where the exact
        id is not in the map.

        Parameters
        ----------
        id_map
            A mapping or Series from old ids to new, or a table or its path.
        old, new
            The table's columns; by default its two columns, in that order.
        unmapped
            Genes that are not in the map "keep" their ids, so that results' coverage still counts
            them as missing, or are left out with "drop".

        Returns
        -------
        GeneSets
            A new collection.

        Examples
        --------
        >>> import gsakit as gk
        >>> sets = gk.GeneSets({"p53": ["MDM2", "BAX"]})
        >>> sets.rename_genes({"MDM2": 4193, "BAX": 581})["p53"]
        ('4193', '581')
        """
        check_choice("unmapped", unmapped, Unmapped)
        pairs = id_pairs(_plain(id_map), old, new)
        sets = self.settled(as_names(old for old, _ in pairs)) if self.doubts else self
        return sets._renamed(pairs, unmapped)

    def _renamed(self, pairs: list[tuple[str, str]], unmapped: Unmapped) -> "GeneSets":
        targets = new_ids(self.genes, pairs)
        lost = [gene for gene, found in zip(self.genes, targets, strict=True) if not found]
        if lost and len(lost) == len(self.genes):
            raise InputError(
                f"The map renames none of the sets' genes, such as {examples(lost)}: its old ids "
                f"are like {examples(old for old, _ in pairs)}. Check old= and new=."
            )
        if lost:
            fate = "keep their ids" if unmapped == "keep" else "were dropped"
            warn(
                f"{len(lost):,} of {len(self.genes):,} genes are not in the map and {fate}: "
                f"{examples(lost)}."
            )
        if unmapped == "keep":
            targets = [found or [gene] for gene, found in zip(self.genes, targets, strict=True)]
        return self.replace_genes(targets)

    def replace_genes(self, targets: Sequence[Sequence[str]]) -> "GeneSets":
        """With `targets[i]` in the place of `genes[i]`. Genes that meet take their mean weight."""
        lengths = np.fromiter(map(len, targets), np.intp, len(targets))
        codes, names = pd.factorize(as_names(chain.from_iterable(targets)))
        counts = lengths[self.members]
        starts = np.cumsum(lengths)[self.members] - np.cumsum(counts)
        codes = codes[np.repeat(starts, counts) + np.arange(counts.sum())]
        owners, weights = np.repeat(self._owners(), counts), None
        if self.weights is not None:
            weights = pd.Series(np.repeat(self.weights, counts))
            weights = weights.groupby([owners, codes]).transform("mean").to_numpy()
        genes = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object), validate=False)
        return self._derive(self.names, owners, genes, weights)

    def to_frame(self) -> pd.DataFrame:
        """The long table that decoupler uses: ``source``, ``target`` and any ``weight``.

        An empty set has one row, with an empty target.

        Returns
        -------
        DataFrame
            A row for each member of each set.

        Examples
        --------
        >>> import gsakit as gk
        >>> sets = gk.GeneSets({"MYC": {"TERT": 1, "CDKN1A": -1}})
        >>> sets.to_frame()
          source  target  weight
        0    MYC  CDKN1A    -1.0
        1    MYC    TERT     1.0
        """
        at = self.offsets[:-1][empty := np.diff(self.offsets) == 0]
        columns = {
            "source": np.insert(self.names[self._owners()], at, self.names[empty]),
            "target": np.insert(self.genes[self.members], at, ""),
        }
        if self.weights is not None:
            columns["weight"] = np.insert(self.weights, at, np.nan)
        return pd.DataFrame(columns)

    def write_gmt(self, path: str | os.PathLike[str]) -> None:
        """Write a GMT file, gzipped if the name ends in ``.gz``. GMT cannot hold weights.

        Examples
        --------
        >>> import gsakit as gk
        >>> gk.GeneSets({"p53": ["MDM2", "BAX"]}).write_gmt("mine.gmt")
        >>> gk.read_gene_sets("mine.gmt")["p53"]
        ('BAX', 'MDM2')
        """
        from gsakit._io.set_files import write_gmt

        if self.weights is not None and (self.weights != 1).any():
            raise InputError(
                "GMT has no place for weights. Save to_frame() as a table, or use split_signs() "
                "first."
            )
        write_gmt(self, path)


def with_signs_read(sets: GeneSets) -> GeneSets:
    """The sets with a gene's last ``+`` or ``-`` as its sign, unless the data has it in its ids."""
    genes = sets.genes.tolist()
    if _SIGNS.keys().isdisjoint([gene[-1] for gene in genes]):
        return sets
    signs = np.array([_SIGNS.get(g[-1], 0) * (g[-2:-1] not in ("", *_SIGNS)) for g in genes])
    if not signs.any():
        return sets
    marked = signs != 0
    bare = sets.genes.copy()
    bare[marked] = [gene[:-1] for gene in bare[marked]]
    weights = sets.weights
    if (signs < 0).any():
        weights = sets._weights_or_ones()
        weights = np.where(signs[sets.members] < 0, -np.abs(weights), weights)
    signed = sets._derive(sets.names, sets._owners(), bare[sets.members], weights)
    literal = partial(
        GeneSets.from_members, sets.names, sets._owners(), sets.genes[sets.members], sets.weights
    )
    doubt = Doubt(tuple(sets), literal, sets.genes[marked], bare[marked], margin=0.5)
    signed.doubts = (doubt, *sets.doubts)
    return signed

"""Gene identifiers: as text, and as keys that forgive differences of spelling."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import count, repeat
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Names: TypeAlias = NDArray[np.object_]

# An Ensembl version, or the ".0" of an Entrez id that was once a float.
_SUFFIXED = re.compile(r"(ENS[A-Z]*\d+)\.\d+|(\d+)\.0")


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if value is None or value is pd.NA or value != value else str(value)


def as_names(values: Iterable[Any]) -> NDArray[np.object_]:
    """Identifiers as an array of `str`: 7157.0 is "7157", and a missing one is empty."""
    items = values.tolist() if hasattr(values, "tolist") else values
    return np.array([item if type(item) is str else _text(item) for item in items], dtype=object)


def name_order(names: Names) -> NDArray[np.intp]:
    """A stable `argsort`, and a faster one than NumPy's of objects."""
    listed = names.tolist()
    return np.array(sorted(range(len(listed)), key=listed.__getitem__), np.intp)


def plain_name(name: Hashable) -> str:
    """A header in lower case, without spaces or punctuation."""
    return "".join(filter(str.isalnum, str(name).lower()))


def _loose_keys(names: Iterable[str]) -> list[str]:
    """The same key for names that differ by case, outer spaces or a version suffix."""
    return [
        match[1] or match[2] if "." in key and (match := _SUFFIXED.fullmatch(key)) else key
        for key in map(str.upper, map(str.strip, names))
    ]


def _positions(wanted: Iterable[str], known: dict[str, int]) -> NDArray[np.int64]:
    return np.fromiter(map(known.get, wanted, repeat(-1)), np.int64)


def locate(wanted: Iterable[str], genes: Iterable[str]) -> tuple[NDArray[np.int64], list[int]]:
    """Each wanted name's position in `genes` (-1 if absent), and which were matched loosely.

    Exact matches come first. A loose match must fit exactly one gene.
    """
    wanted = list(wanted)
    exact = dict(zip(genes, count()))
    found = _positions(wanted, exact)
    missing = np.flatnonzero(found < 0)
    if len(missing) == 0:
        return found, []
    keys = _loose_keys(exact)
    loose = dict(zip(keys, exact.values(), strict=True))
    if len(loose) < len(keys):
        loose |= {key: -1 for key, copies in Counter(keys).items() if copies > 1}
    found[missing] = _positions(_loose_keys(map(wanted.__getitem__, missing.tolist())), loose)
    return found, missing[found[missing] >= 0].tolist()


def count_found(wanted: Iterable[str], genes: Iterable[str]) -> int:
    """How many of the wanted names `locate` finds."""
    return int((locate(wanted, genes)[0] >= 0).sum())

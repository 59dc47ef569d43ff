"""Identifiers and headers: as text, in order, and found among others."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsakit import _core

Names: TypeAlias = NDArray[np.object_]


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if value is None or value is pd.NA or value != value else str(value)


def as_list(values: Iterable[Any]) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def as_names(values: Iterable[Any]) -> NDArray[np.object_]:
    """Identifiers as an array of `str`: 7157.0 is "7157", and a missing one is empty."""
    items = as_list(values)
    if set(map(type, items)) != {str}:
        items = [item if type(item) is str else _text(item) for item in items]
    return np.fromiter(items, object, len(items))


def name_order(names: Names) -> NDArray[np.intp]:
    """A stable `argsort`, and a faster one than NumPy's of objects."""
    return _core.names.order(names.tolist())


def plain_name(name: Hashable) -> str:
    """A header in lower case, without spaces or punctuation."""
    return "".join(filter(str.isalnum, str(name).lower()))


def locate(wanted: Iterable[str], genes: Iterable[str]) -> tuple[NDArray[np.int64], list[int]]:
    """Each wanted name's position in `genes` (-1 if absent), and which were matched loosely.

    A loose match ignores letter case, outer spaces and version suffixes, and must fit one gene.
    """
    return _core.names.locate(as_list(wanted), as_list(genes))


def count_found(wanted: Iterable[str], genes: Iterable[str]) -> int:
    """How many of the wanted names `locate` finds."""
    return int((locate(wanted, genes)[0] >= 0).sum())

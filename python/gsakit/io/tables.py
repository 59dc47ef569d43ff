"""Tables and gene lists, in and out."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gsakit._data.names import as_names, plain_name
from gsakit._errors import InputError, examples, warn
from gsakit.io._grid import (
    Grid,
    grid_from_rows,
    names_ids,
    text_grid,
)
from gsakit.io._numbers import is_number, parse_numbers, plain_ids
from gsakit.io._text import MAX_TEXT_BYTES, PathLike, format_of, read_text, reading, warn_of_dates
from gsakit.io._workbook import WORKBOOKS, split_sheet, workbook_rows
from gsakit.io._writing import ESCAPED_FORMULA, TABLE_SUFFIXES, write_table

__all__ = ["TABLE_SUFFIXES", "read_gene_list", "read_table", "write_table"]

_R_FORMATS = (".rds", ".rdata", ".rda", ".qs", ".h5seurat")
_MOSTLY_DISTINCT = 0.9


def read_table(path: PathLike) -> pd.DataFrame:
    """Read delimited text, RNK, a workbook (``book.xlsx#Sheet`` names a sheet) or Parquet.

    The column of ids becomes the index, as text; a table without one has a ``RangeIndex``.
    The values of a two-column file with no header are called ``score``.
    """
    table = with_id_index(read_columns(path))
    if not isinstance(table.index, pd.RangeIndex):
        warn_of_dates(table.index.tolist(), split_sheet(path)[0])
    return table


def read_columns(path: PathLike, limit: int = MAX_TEXT_BYTES) -> pd.DataFrame:
    """Every column of a table file. Ids, and whatever is not numbers throughout, stay text."""
    file, sheet = split_sheet(path)
    suffix = format_of(file)
    if suffix in _R_FORMATS:
        raise InputError(
            f"{file} is in a format of R's own. From R, save a table with write.csv(), or cells "
            "as h5ad or as a Cell Ranger folder."
        )
    if suffix in (".h5ad", ".h5", ".zarr"):
        raise InputError(
            f"{file} holds an expression matrix, and a table is needed here. To test a contrast, "
            "compare its groups first, with gene_scores (on the command line, --group-by)."
        )
    if suffix == ".parquet":
        with reading(file, "Parquet"):
            table = pd.read_parquet(file)
        table.columns = as_names(table.columns)
        if isinstance(table.index, pd.RangeIndex) and table.index.name is None:
            return table
        return table.reset_index(
            names=[name or "" for name in table.index.names], allow_duplicates=True
        )
    if suffix in WORKBOOKS:
        return frame_from_grid(grid_from_rows(workbook_rows(file, sheet), file), file)
    return frame_from_grid(text_grid(read_text(file, limit), file), file)


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(column), ESCAPED_FORMULA, r"\1")


def _without_notes(grid: Grid, path: Path) -> Grid:
    """The grid without a row of units above its data, or totals and remarks below it."""

    def is_note(row: int) -> bool:
        label = grid.columns[0][row].as_py().strip()
        if len(grid.columns) > 1 and plain_name(label) in ("total", "totals", "grandtotal", "sum"):
            totals = row > 0 and all(is_number(column[row].as_py()) for column in grid.columns[1:])
            if totals:
                warn(f"The last row of {path.name}, {label!r}, was taken for totals and left out.")
            return totals
        if len(grid.columns) == 1 or (label.strip("-") and (row == 0 or " " not in label)):
            return False
        return not any(column[row].as_py().strip("- ") for column in grid.columns[1:])

    start, stop = 0, len(grid.columns[0])
    while stop and is_note(stop - 1):
        stop -= 1
    if stop and is_note(0):
        start = 1
    return Grid(grid.header, [column[start:stop] for column in grid.columns], grid.delimiter)


def frame_from_grid(grid: Grid, path: Path) -> pd.DataFrame:
    """The grid's columns, typed and named, without those that are wholly empty."""
    grid = _without_notes(grid, path)
    if len(grid.columns[0]) == 0:
        raise InputError(f"{path} has a header but no rows.")
    header = grid.header or ["gene", "score", *[""] * len(grid.columns)]
    kept = [
        (re.sub(ESCAPED_FORMULA, r"\1", name), column)
        for name, column in zip(header, grid.columns, strict=False)
        if (name and grid.header) or pc.any(pc.not_equal(_text(column), "")).as_py()
    ]
    names = [name for name, _ in kept]
    # A first column of whole numbers may be ids, whose spelling ("007") must survive.
    ids = [names_ids(name) for name in names]
    leading = _text(kept[0][1])
    ids[0] |= not names[0] or _whole_ids(leading)
    values = [column for (_, column), is_id in zip(kept, ids, strict=True) if not is_id]
    parsed = iter(parse_numbers(values, grid.delimiter, path))
    columns = []
    for (_, column), is_id in zip(kept, ids, strict=True):
        if is_id:
            columns.append(plain_ids(_text(column)))
        else:
            columns.append(_text(column) if (numbers := next(parsed)) is None else numbers)
    frame = pa.table(columns, names=list(map(str, range(len(names))))).to_pandas()
    frame.columns = names
    return frame


def _whole_ids(column: pa.ChunkedArray) -> bool:
    whole = pc.all(pc.match_substring_regex(column, r"^(\d+|NA|)$")).as_py()
    return whole and len(pc.unique(column)) > _MOSTLY_DISTINCT * len(column)


def _is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column)


def _counts_rows(column: pd.Series) -> bool:
    """Whether these are the row numbers that R and pandas write, in any order."""
    names = as_names(column)
    return all(name.isdecimal() for name in names) and any(
        set(names) == set(map(str, range(start, start + len(names)))) for start in (0, 1)
    )


def with_id_index(table: pd.DataFrame) -> pd.DataFrame:
    """Move the column of ids, if there is one, to the index."""
    numbered = None
    while table.shape[1] > 1 and table.columns[0] in ("", "X", "Unnamed: 0", "...1", "index"):
        if not _counts_rows(table.iloc[:, 0]):
            break
        numbered, table = table.iloc[:, 0].astype(int), table.iloc[:, 1:]
    if table.shape[1] == 0:
        raise InputError("The table has no columns.")
    first = table.iloc[:, 0]
    named = [position for position, name in enumerate(table.columns) if names_ids(name)]
    is_group = plain_name(table.columns[0]) in ("group", "condition", "treatment")
    distinct = not is_group and _is_text(first) and first.nunique() > _MOSTLY_DISTINCT * len(first)
    # Unnamed whole numbers may be what is left of row numbers, and would pass for Entrez ids.
    if named and not table.columns[0] and all(map(str.isdecimal, as_names(first))):
        table, position = table.set_axis(["row_names", *table.columns[1:]], axis=1), named[0]
    elif named and table.columns[0] and not distinct:
        position = named[0]
    elif _is_text(first) or not table.columns[0]:
        position = 0
    else:
        start = 0 if numbered is None else int(np.min(numbered))
        return table.set_axis(pd.RangeIndex(start, start + len(table)))
    index = pd.Index(as_names(table.iloc[:, position]), name=table.columns[position] or None)
    if not any(index):
        index = pd.RangeIndex(len(table))
    others = np.arange(table.shape[1]) != position
    return table.iloc[:, others].set_axis(index)


def refuse_repeated(names: pd.Index, what: str, path: PathLike) -> None:
    """Refuse names that must be distinct and are not."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has {what} twice: {examples(repeated)}. Rename or remove one.")


def read_gene_list(path: PathLike) -> list[str]:
    """Read genes, one a line or all on one line, or the ids of a table; each gene once."""
    file, _ = split_sheet(path)
    genes: list[str] | None = None
    if format_of(file) not in (*WORKBOOKS, ".parquet", *_R_FORMATS):
        lines = [line for line in read_text(file).split("\n") if line.strip()[:1] not in ("", "#")]
        if len(lines) == 1 and not names_ids(lines[0]):
            genes = re.split(r"""[\s,;"]+""", lines[0])
    if genes is None:
        index = with_id_index(read_columns(path)).index
        if isinstance(index, pd.RangeIndex):
            raise InputError(f"{file} has no column of gene names. Give one gene a line.")
        genes = index.tolist()
    genes = [gene for gene in dict.fromkeys(genes) if gene]
    warn_of_dates(genes, file)
    return genes

"""Sample sheets and CLS files."""

from pathlib import Path

import pandas as pd

from gsakit._data.labels import IN_ORDER
from gsakit._errors import InputError, examples
from gsakit.io._text import PathLike, format_of, read_text, warn_of_near_twins
from gsakit.io._workbook import split_sheet
from gsakit.io.tables import read_columns, refuse_repeated, with_id_index


def read_samples(path: PathLike) -> pd.DataFrame:
    """Read a sample sheet, indexed by the samples' names, or a CLS file.

    A CLS file names no samples: it gives the column ``group``, with a ``RangeIndex``, in the
    order of the matrix.
    """
    file, _ = split_sheet(path)
    if format_of(file) == ".cls":
        return _read_cls(file)
    sheet = with_id_index(read_columns(path))
    if isinstance(sheet.index, pd.RangeIndex) or sheet.shape[1] == 0:
        raise InputError(
            f"{file} needs a column of sample names, headed 'sample', and a column of groups."
        )
    refuse_repeated(sheet.index, "a sample", file)
    refuse_repeated(sheet.columns, "a column", file)
    for _, column in sheet.select_dtypes(exclude="number").items():
        warn_of_near_twins(map(str, column.unique()), file)
    return sheet.mask(sheet.isin(["", "NA"]))


def _read_cls(path: Path) -> pd.DataFrame:
    lines = [fields for line in read_text(path).split("\n") if (fields := line.split())]
    if lines[0][0].lower() == "#numeric":
        raise InputError(f"{path} holds a continuous phenotype. Give a CLS file of classes.")
    counts = lines[0][:2]
    well_formed = len(counts) == 2 and all(
        count.isdecimal() and len(count) < 10 for count in counts
    )
    if len(lines) < 3 or not well_formed or not lines[1][0].startswith("#"):
        raise InputError(
            f"{path} is not a CLS file, which has three lines: the numbers of samples and classes "
            "and a 1; '#' and the classes' names; and a label for each sample."
        )
    classes = " ".join(lines[1]).removeprefix("#").split()
    labels = [label for line in lines[2:] for label in line]
    seen = list(dict.fromkeys(labels))
    if [len(labels), len(classes), len(seen)] != [int(counts[0]), int(counts[1]), int(counts[1])]:
        raise InputError(
            f"{path} declares {counts[0]} samples in {counts[1]} classes, but names {len(classes)} "
            f"classes and has {len(labels)} labels of {len(seen)} kinds. Make them agree."
        )
    in_order = dict(zip(seen, classes, strict=True))
    numbered = {str(number): name for number, name in enumerate(classes)}
    if set(seen) == set(classes):
        in_order = {name: name for name in classes}
    elif (set(seen) == set(numbered) and in_order != numbered) or any(
        label in classes and label != name for label, name in in_order.items()
    ):
        # Programs disagree on whether the first name belongs to 0 or to the first label.
        raise InputError(
            f"In {path} the labels first appear as {examples(seen)}, so it is unclear which of "
            f"{examples(classes)} each stands for. Write the classes' names as the labels."
        )
    return pd.DataFrame({"group": [in_order[label] for label in labels]}).rename_axis(IN_ORDER)

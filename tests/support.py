"""Where the tests' inputs are."""

import os
from pathlib import Path

import pandas as pd
import pytest

import gsakit as gk

SMALL = Path(__file__).parent / "data"
SHARED = Path(os.environ.get("GSAKIT_SHARED", Path(__file__).parents[2] / "shared"))


def small_table(name):
    return pd.read_csv(SMALL / f"{name}.tsv", sep="\t", index_col=0)


def bulk_design():
    """The keywords that compare the small bulk samples' groups."""
    return {"groups": small_table("bulk_samples")["group"], "case": "case", "control": "control"}


def shared(relative):
    """The path of a real data file; skips the test where those are absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{relative} is not under GSAKIT_SHARED")
    return path


def real_sets(name):
    return gk.read_gene_sets(shared(f"data/sets/{name}"))


def real_reference(name):
    return pd.read_csv(shared(f"reference/real/{name}.tsv"), sep="\t", index_col=0)


def saved(folder, name, content):
    """The path of a new file that holds exactly these bytes, or this text as UTF-8."""
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path

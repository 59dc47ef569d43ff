"""From cells to donors: pseudobulk, comparisons, drivers and labels. It needs 7 GB of disk."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd

import gsakit as gk
from harness import (
    DATA,
    SET_FILES,
    collection,
    heading,
    measure,
    pbmc,
    resident_mb,
    row,
    time_command,
)

MILLION = 1_000_000
PIECE = 20_000
INTERFERON = "HALLMARK_INTERFERON_GAMMA_RESPONSE"


def counted_pbmc() -> anndata.AnnData:
    cells = anndata.read_h5ad(DATA / "cells/pbmc3k.h5ad")[pbmc().obs_names, pbmc().var_names]
    return anndata.AnnData(cells.X.tocsr().astype(np.float32), pbmc().obs, pbmc().var[[]])


def draw_cells(cells: anndata.AnnData, n_cells: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Rows drawn with replacement, and their obs: 20 donors at random, in two conditions."""
    random = np.random.default_rng(0)
    rows, donors = random.integers(len(cells), size=n_cells), random.integers(20, size=n_cells)
    obs = cells.obs[["cell_type"]].iloc[rows].set_axis(pd.RangeIndex(n_cells).astype(str))
    obs["donor"] = pd.Categorical(donors.astype(str))
    obs["condition"] = pd.Categorical.from_codes(donors % 2, ["a", "b"])
    return rows, obs


def in_memory(cells: anndata.AnnData, n_cells: int) -> None:
    import decoupler
    import scanpy

    rows, obs = draw_cells(cells, n_cells)
    data, size = anndata.AnnData(cells.X[rows], obs, cells.var), f"{n_cells:,} cells"
    summing = measure(partial(gk.pseudobulk, data, sample="donor", by="cell_type"), budget=2)
    peers = {
        "scanpy": partial(scanpy.get.aggregate, data, ["donor", "cell_type"], "sum"),
        "decoupler": partial(decoupler.pp.pseudobulk, data, "donor", "cell_type"),
    }
    measure(peers["scanpy"], 1)  # It compiles its loops first.
    for name, call in peers.items():
        row(f"pseudobulk: {size}", summing, peer=(name, measure(call, budget=2)), least_speedup=2)

    result = gk.score.vam(data, collection("hallmark"), inplace=False)
    compare = partial(gk.compare_groups, groups="condition", reference="a", sample="donor")
    row(f"compare_groups by type: {size}", measure(partial(compare, result, by="cell_type"), 3))
    explain = partial(gk.drivers, result, INTERFERON, groups="cell_type")
    row(f"drivers: {size}", measure(explain, 3))
    row(f"label_cells: {size}", measure(partial(gk.label_cells, result, "cell_type"), 3))

    keep = np.repeat(np.where(obs["condition"] == "b", 0.4, 1), np.diff(data.X.indptr))
    data.X.data[:] = np.random.default_rng(0).binomial(data.X.data.astype(int), keep)
    data.X.eliminate_zeros()
    result = gk.score.vam(data, collection("hallmark"), inplace=False)
    row(f"compare_groups, thinning: {size}", measure(partial(compare, result, by="cell_type"), 3))


def whole_command(folder: Path) -> None:
    words = [
        "enrich",
        "gsea",
        DATA / "cells/kang2018_2donors.h5ad",
        "--sets",
        SET_FILES["hallmark"],
    ]
    words += ["--pseudobulk", "donor", "--by", "cell_type", "--design", "~ donor + condition"]
    words += ["--contrast", "condition", "stim", "ctrl", "-o", folder / "sets.tsv"]
    row("Command: Kang's cells to a table", time_command(*words))
    row("The same, with a report", time_command(*words, "--report", folder / "report.html"))


def from_disk(cells: anndata.AnnData, path: Path) -> None:
    rows, obs = draw_cells(cells, MILLION)
    anndata.AnnData(obs=obs, var=cells.var).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        first = cells.X[rows[:PIECE]]
        anndata.io.write_elem(file, "X", first, dataset_kwargs={"indptr_dtype": np.int64})
        for start in range(PIECE, MILLION, PIECE):
            anndata.io.sparse_dataset(file["X"]).append(cells.X[rows[start : start + PIECE]])
    os.sync()  # Or the disk would still be writing the file.
    seconds, peak, total = json.loads(subprocess.check_output([sys.executable, __file__, path]))
    assert total == np.ravel(cells.X.sum(axis=1, dtype=np.float64))[rows].sum()
    print(
        f"\nPseudobulk of a million cells from a file of {path.stat().st_size / 1e9:.1f} GB took "
        f"{seconds:.3g} s, in a process that peaked at {peak:.2f} GB (the target is 1.5)."
    )


def main() -> None:
    heading("From cells to donors")
    cells = counted_pbmc()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for n_cells in (len(cells), 50_000):
            in_memory(cells, n_cells)
        whole_command(Path(folder))
        from_disk(cells, Path(folder, "atlas.h5ad"))


if __name__ == "__main__":
    started = time.perf_counter()
    bulk = gk.pseudobulk(sys.argv[1], sample="donor", by="cell_type")
    print(json.dumps([time.perf_counter() - started, resident_mb("VmHWM") / 1024, bulk.X.sum()]))

"""A million cells from file to file. It needs 12 GB of temporary disk."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd

import gsakit as gk
from harness import collection, measure, pbmc, print_row, resident_mb

# Each case's method, its options, and its target in F, if it has one.
CASES = {
    "aucell": ("aucell", {}, np.inf),
    "vam": ("vam", {}, 1.1),
    "reset, own PCA": ("reset", {"embedding": "pca"}, 2.7),
    "gsva": ("gsva", {}, 2.7),
}
MILLION = 1_000_000
PIECE = 20_000


@cache
def thousand_sets() -> gk.GeneSets:
    usable = gk.score.mean(
        pbmc()[:2], collection("gobp"), min_size=10, max_size=500, inplace=False
    ).sets.index
    return gk.GeneSets({name: collection("gobp")[name] for name in usable[::4][:1000]})


def write_cells(path: Path, n_cells: int) -> None:
    """PBMC's cells, drawn with replacement, with their principal components."""
    import scipy.sparse.linalg

    drawn = np.random.default_rng(0).integers(len(pbmc()), size=n_cells)
    pcs = pbmc().X @ scipy.sparse.linalg.svds(pbmc().X, 15, rng=0)[2].T
    obs = pbmc().obs[["cell_type"]].iloc[drawn].set_axis(pd.RangeIndex(n_cells).astype(str))
    anndata.AnnData(obs=obs, var=pbmc().var[[]], obsm={"X_pca": pcs[drawn]}).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        first = pbmc().X[drawn[:PIECE]]
        anndata.io.write_elem(file, "X", first, dataset_kwargs={"indptr_dtype": np.int64})
        for start in range(PIECE, n_cells, PIECE):
            anndata.io.sparse_dataset(file["X"]).append(pbmc().X[drawn[start : start + PIECE]])


def read_and_write(cells: Path, out: Path, n_cells: int) -> None:
    """The files alone: the matrix read once, and as many scores written and flushed."""
    with h5py.File(cells) as source, h5py.File(out, "w") as target:
        matrix = anndata.io.sparse_dataset(source["X"])
        scores = target.create_dataset("X", (n_cells, 1000), "f4")
        for start in range(0, n_cells, PIECE):
            scores[start : start + PIECE] = np.ones(
                (matrix[start : start + PIECE].shape[0], 1000), "f4"
            )
    with out.open("rb+") as file:
        os.fsync(file.fileno())


def in_child(
    method: str, cells: Path, sets: Path, out: Path, **options: object
) -> tuple[float, float]:
    """Seconds for the call, and the peak resident GB of a process that does nothing else."""
    words = [sys.executable, __file__, method, cells, sets, out, json.dumps(options)]
    seconds, peak = json.loads(subprocess.check_output(words))
    out.unlink()
    return seconds, peak


def past_32_bits(folder: Path) -> None:
    """Score a file that repeats PBMC, as a virtual dataset, until it has over 2^31 values."""
    matrix, path = pbmc().X, folder / "long.h5ad"
    copies = 2**31 // matrix.nnz + 2
    obs = pd.DataFrame(index=pd.RangeIndex(copies * len(pbmc())).astype(str))
    anndata.AnnData(obs=obs, var=pbmc().var[[]]).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        group = file.create_group("X")
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        group.attrs["shape"] = len(obs), matrix.shape[1]
        group["indptr"] = np.cumsum([0, *np.tile(np.diff(matrix.indptr), copies)], dtype=np.int64)
        for name in ("data", "indices"):
            once = file.create_dataset(f"uns/{name}", data=getattr(matrix, name))
            layout = h5py.VirtualLayout((copies * matrix.nnz,), once.dtype)
            for start in range(0, copies * matrix.nnz, matrix.nnz):
                layout[start : start + matrix.nnz] = h5py.VirtualSource(".", once.name, once.shape)
            group.create_virtual_dataset(name, layout)
    last = gk.score.mean(path, collection("hallmark")).scores.to_numpy()[-len(pbmc()) :]
    expected = gk.score.mean(pbmc(), collection("hallmark"), inplace=False).scores
    error = np.abs(last - expected.to_numpy()).max()
    print(
        f"\nWith {copies * matrix.nnz:,} stored values, the last cells' scores differ by {error:g}."
    )


def write_packed(plain: Path, packed: Path) -> None:
    anndata.read_h5ad(plain).write_h5ad(packed, compression="gzip")


def read_matrix(cells: Path) -> None:
    with h5py.File(cells) as file:
        matrix = anndata.io.sparse_dataset(file["X"])
        for start in range(0, matrix.shape[0], PIECE):
            matrix[start : start + PIECE]


def on_two_workers(method: str, cells: Path, sets: Path, out: Path) -> float:
    """Seconds on a cluster that is already running, with `read_lazy`'s own chunks."""
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        scorer = getattr(gk.score, method)
        client.run(exec, f"import anndata; from gsakit.score import {method}")
        timing = measure(lambda: scorer(anndata.experimental.read_lazy(cells), sets, out=out), 1)
    shutil.rmtree(out)
    return timing.seconds


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row("Method", *columns, "Met")
    print_row("---", *["--:"] * len(columns), "---")


def result(label: str, *figures: float, met: bool) -> None:
    print_row(label, *(f"{figure:.3g}" for figure in figures), "yes" if met else "no")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large, small, packed = (folder / f"{each}.h5ad" for each in ("large", "small", "packed"))
        sets, out, store = folder / "sets.gmt", folder / "scores.h5ad", folder / "scores.zarr"
        thousand_sets().write_gmt(sets)
        write_cells(small, MILLION // 10)
        write_packed(small, packed)
        write_cells(large, MILLION)
        os.sync()

        files = measure(partial(read_and_write, large, out, MILLION), 1).seconds
        out.unlink()
        title = f"A million cells from file to file, with 1,000 sets (F = {files:.3g} s)"
        table(title, "Seconds", "In F", "Target in F", "Peak GB")
        local = {}
        for label, (method, options, most) in CASES.items():
            local[label], peak = in_child(method, large, sets, out, **options)
            in_f = local[label] / files
            result(label, local[label], in_f, most, peak, met=in_f <= most and peak <= 1.5)

        table("The same on two Dask workers, to zarr", "Seconds", "Over the local run", "Target")
        seconds = on_two_workers("vam", large, sets, store)
        result("vam", seconds, seconds / local["vam"], 1.3, met=seconds <= 1.3 * local["vam"])

        unpacking = measure(partial(read_matrix, packed), 1).seconds
        table("100,000 cells with gzip", "Seconds", "Plain file (s)", "One unpacking (s)")
        for method in ("aucell", "vam"):
            plain, seconds = (in_child(method, each, sets, out)[0] for each in (small, packed))
            result(method, seconds, plain, unpacking, met=seconds <= plain + unpacking)
        past_32_bits(folder)


if __name__ == "__main__":
    scorer, matrix, gene_sets, output, settings = sys.argv[1:]
    function = getattr(gk.score, scorer)
    started = time.perf_counter()
    function(matrix, gene_sets, out=output, **json.loads(settings))
    print(json.dumps([time.perf_counter() - started, resident_mb("VmHWM") / 1024]))

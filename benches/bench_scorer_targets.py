"""The scorers' targets for speed, each timed in turn with its yardstick.

Sets are a plain dict, as users give them. A yardstick's time leaves out matching the genes.
"""

import os
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import anndata
import numpy as np

import gsakit as gk
from bench_scorer_shapes import arrays, dense_product, dense_samples
from bench_scorers import SCANPY_SETS, SIZES, given_pcs, matched, rustscenic, score_genes
from gsakit._base.run import Run, thread_count
from gsakit._engine.cells import LocalCells
from gsakit._engine.pca import PcaGenes, principal_components
from gsakit._engine.sources import Csr
from gsakit._engine.summaries import Moments
from gsakit._types.blocks import View
from gsakit._types.names import as_names
from harness import as_dict, collection, pbmc, print_row, random_sets, seconds, yardstick_call

type Call = Callable[[], object]
# The work, our call, the yardstick's name and call, and the target: in Y, or as a speed-up.
type Row = tuple[str, Call, str, Call | None, float]

SECONDS_A_ROW = 2.0


def scorer(method: str, cells: anndata.AnnData, sets: Any, **options: Any) -> Call:
    return partial(getattr(gk.score, method), cells, sets, **SIZES | {"inplace": False} | options)


def own_pca(n_pcs: int) -> None:
    """The steps of RESET that find its own components, from the genes' means on."""
    matrix, run = pbmc().X, Run(thread_count(None))
    source = Csr(matrix.data, matrix.indices, matrix.indptr, matrix.shape)
    cells = LocalCells(matrix.shape, View(matrix.shape[1]), run, None, None, source)
    moments = Moments.of(cells, float(matrix.data.max()))
    genes = PcaGenes.of(as_names(pbmc().var_names), moments, np.ones(matrix.shape[1]))
    cells.each("components", principal_components(cells, genes, n_pcs, seed=0)[0])


def arpack(n_pcs: int) -> None:
    from sklearn.decomposition import PCA

    PCA(n_pcs, svd_solver="arpack", random_state=0).fit_transform(pbmc().X)


def has_avx512() -> bool:
    extensions = np.show_config("dicts")["SIMD Extensions"]
    found = {*extensions["baseline"], *extensions.get("found", [])}
    return "X86_V4" in found and os.environ.get("GSAKIT_SIMD") not in ("avx2", "portable")


def rows() -> Iterator[Row]:
    cells, gobp = pbmc(), as_dict(collection("gobp"))
    y = yardstick_call(cells, collection("gobp"))
    yield "RESET, PBMC, given PCs", scorer("reset", cells, gobp, embedding=given_pcs()), "Y", y, 1

    large = random_sets(cells.var_names, 50, 2000)
    their_y, large = yardstick_call(cells, large, max_size=None), as_dict(large)
    reset = scorer("reset", cells, large, max_size=None, embedding=given_pcs())
    yield "RESET, 50 sets of 2,000", reset, "Y", their_y, 6
    yield "PLAGE, 50 sets of 2,000", scorer("plage", cells, large, max_size=None), "Y", their_y, 3

    their_y = yardstick_call(arrays(), collection("gobp"))
    yield "RESET, 50 arrays", scorer("reset", arrays(), gobp), "Y", their_y, 3
    yield "PLAGE, 50 arrays", scorer("plage", arrays(), gobp), "Y", their_y, 1.5

    yield "Own PCA, 50 components", partial(own_pca, 50), "ARPACK", partial(arpack, 50), 2.5
    yield "VAM with p-values", scorer("vam", cells, gobp, pvalues=True), "Y", y, 2
    yield "GSVA", scorer("gsva", cells, gobp), "Y", y, 0.9

    # rustscenic has no limits on size, so both are given the sets that pass ours.
    peer = rustscenic(cells, matched("gobp")) if find_spec("rustscenic") else None
    aucell = scorer("aucell", cells.copy(), matched("gobp"), inplace=True)
    wide = has_avx512()
    work = f"AUCell, stored in AnnData, {'with' if wide else 'without'} AVX-512"
    yield work, aucell, "rustscenic", peer, 4 if wide else 3

    counts = dense_samples()
    logs = anndata.AnnData(np.log1p(counts.X), var=counts.var)
    for kind, samples in [("counts, with TMM", counts), ("log values", logs)]:
        peer = dense_product(samples, collection("gobp"))
        yield f"mean, 500 dense samples: {kind}", scorer("mean", samples, gobp), "SciPy", peer, 2

    for method in ("module", "vision"):
        yield method, scorer(method, cells, gobp), "Y", y, 0.3
    peer = score_genes if find_spec("scanpy") else None
    yield "module", scorer("module", cells, gobp), "score_genes", peer, 500

    embedded = cells.copy()
    embedded.obsm["X_pca"] = given_pcs()
    scores = scorer("vision", embedded, gobp)()
    yield "variable_sets, PBMC", partial(gk.variable_sets, scores, embedded), "Y", y, 10


def in_turn(*calls: Call) -> list[float]:
    """Each call's median seconds. They take turns, so that a busy spell slows all of them."""
    rounds: list[list[float]] = []
    while len(rounds) < 3 or (len(rounds) < 15 and np.sum(rounds) < SECONDS_A_ROW):
        rounds.append([seconds(call) for call in calls])
    return list(map(statistics.median, zip(*rounds, strict=True)))


def main() -> None:
    print("\n### Scorers: the targets\n")
    print_row("Work", "Seconds", "Yardstick", "Its seconds", "Ratio", "Target", "Met")
    print_row("---", "--:", "---", "--:", "--:", "--:", "---")
    for work, call, name, yardstick, target in rows():
        if yardstick is None:
            print_row(work, "", f"{name} is not installed", "", "", "", "")
            continue
        ours, theirs = in_turn(call, yardstick)
        if yardstick is score_genes:
            theirs *= len(matched("gobp")) / SCANPY_SETS
        ratio, unit = (ours / theirs, " Y") if name == "Y" else (theirs / ours, "x")
        met = ratio <= target if name == "Y" else ratio >= target
        verdict = f"{ratio:,.2f}{unit}", f"{target:g}{unit}", "yes" if met else "no"
        print_row(work, f"{ours:.3g}", name, f"{theirs:.3g}", *verdict)

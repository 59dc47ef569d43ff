"""Per-cell scores on PBMC, beside the peers that are installed. See also `scorer_targets`."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import anndata
import numpy as np
import pandas as pd

import gsakit as gk
from gsakit._inputs.matching import match_sets
from gsakit._types.matched_sets import MatchedSets
from gsakit._types.names import as_names
from harness import SHARED, Timing, collection, heading, measure, pbmc, row, yardstick_call

SIZES = {"min_size": 10, "max_size": 500}
METHODS = ["reset", "vam", "mean", "zscore", "ulm", "aucell", "ssgsea", "ucell", "gsva", "plage"]
METHODS += ["module", "vision", "pagoda"]
# The slow peers are timed on this many cells, and scaled up in proportion.
PEER_CELLS = 100
SCANPY_SETS = 10  # It takes one set at a time, so its time is scaled up from these.


@cache
def given_pcs() -> np.ndarray:
    return pd.read_csv(SHARED / "reference/real/pbmc3k_pcs.tsv", sep="\t", index_col=0).to_numpy()


def ours(method: str, sets: str, copies: int = 1, **options: Any) -> Timing:
    if method == "reset":
        options.setdefault("embedding", np.tile(given_pcs(), (copies, 1)))
    call = partial(getattr(gk.score, method), pbmc(copies), collection(sets), inplace=False)
    return measure(
        partial(call, **SIZES, **options), 9 if copies == 1 else 3, budget=2 * copies**0.5
    )


@cache
def matched(name: str) -> dict[str, list[str]]:
    """The sets as gsakit matches them, so that the peers do the same work."""
    genes = as_names(pbmc().var_names)
    return as_lists(match_sets(collection(name), genes, **SIZES, method="peer"), genes)


def as_lists(sets: MatchedSets, genes: np.ndarray) -> dict[str, list[str]]:
    members = np.split(genes[sets.members], sets.offsets[1:-1])
    return dict(zip(sets.names, map(list, members), strict=True))


def rustscenic(cells: anndata.AnnData, sets: dict[str, list[str]]) -> Callable[[], object]:
    from rustscenic import aucell

    return partial(aucell.score, cells, list(sets.items()))


def decoupler(
    name: str, cells: anndata.AnnData, sets: dict[str, list[str]]
) -> Callable[[], object]:
    import decoupler

    network = gk.GeneSets(sets).to_frame().assign(weight=1.0)
    if name == "gsva":  # It divides by each gene's spread.
        cells = cells[:, cells.X.getnnz(axis=0) > 0]
    return partial(getattr(decoupler.mt, name), cells.copy(), network, empty=False)


def gseapy(name: str, cells: anndata.AnnData, sets: dict[str, list[str]]) -> Callable[[], object]:
    import gseapy

    return partial(getattr(gseapy, name), cells.to_df().T, sets, outdir=None, threads=2, **SIZES)


def pyucell(cells: anndata.AnnData, sets: dict[str, list[str]]) -> Callable[[], object]:
    import pyucell

    return lambda: pyucell.compute_ucell_scores(
        cells.copy(), sets, n_jobs=1 if len(cells) == PEER_CELLS else 2
    )


def score_genes() -> None:
    import scanpy

    sets = list(matched("gobp").values())
    for genes in sets[:: len(sets) // SCANPY_SETS][:SCANPY_SETS]:
        scanpy.tl.score_genes(pbmc(), genes)


def scanpy_module() -> tuple[str, Timing] | None:
    if find_spec("scanpy") is None:
        return None
    each = measure(score_genes, 3).seconds / SCANPY_SETS
    return "scanpy*", Timing(each * len(matched("gobp")), np.nan)


# For each method: the fastest peer, how to call it, and whether it is too slow for all the cells.
PEERS = {
    "mean": ("scipy", lambda cells, sets: yardstick_call(cells, gk.GeneSets(sets)), False),
    "zscore": ("decoupler", partial(decoupler, "zscore"), False),
    "ulm": ("decoupler", partial(decoupler, "ulm"), False),
    "aucell": ("rustscenic", rustscenic, False),
    "ssgsea": ("gseapy", partial(gseapy, "ssgsea"), True),
    "ucell": ("pyucell", pyucell, True),
    "gsva": ("decoupler", partial(decoupler, "gsva"), True),
}


def peer(method: str, sets: str) -> tuple[str, Timing] | None:
    if method not in PEERS or find_spec(PEERS[method][0]) is None:
        return None
    name, prepare, slow = PEERS[method]
    # A first small run leaves out compiling and importing.
    measure(prepare(pbmc()[:20].copy(), matched("hallmark")), 1)
    if not slow:
        return name, measure(prepare(pbmc(), matched(sets)), budget=1.5)
    timing = measure(prepare(pbmc()[:PEER_CELLS].copy(), matched(sets)), 1)
    return f"{name}*", Timing(timing.seconds * len(pbmc()) / PEER_CELLS, timing.peak_mb)


def own_pca() -> None:
    with_pca, given = (
        ours("reset", "hallmark", **options) for options in [{"embedding": "pca"}, {}]
    )
    arpack = None
    if find_spec("scanpy"):
        import scanpy

        arpack = (
            "scanpy's ARPACK",
            measure(lambda: scanpy.pp.pca(pbmc().X, 15, svd_solver="arpack")),
        )
    extra = Timing(with_pca.seconds - given.seconds, with_pca.peak_mb)
    row("reset: what its own PCA adds", extra, peer=arpack, least_speedup=2)


def compare() -> None:
    result = gk.score.vam(pbmc(), collection("gobp"), inplace=False, **SIZES)
    wilcoxon = None
    if find_spec("scanpy"):
        import scanpy

        scores = result.to_anndata()
        call = partial(scanpy.tl.rank_genes_groups, scores, "cell_type", method="wilcoxon")
        wilcoxon = "scanpy's Wilcoxon", measure(call, 3, budget=10)
    row(
        "compare_groups",
        measure(lambda: gk.compare_groups(result, "cell_type")),
        peer=wilcoxon,
        least_speedup=5,
    )


def main() -> None:
    heading("Scores: PBMC, 2,638 cells, with GO BP, 4,042 sets")
    for method in METHODS:
        row(method, ours(method, "gobp"), peer=peer(method, "gobp"), least_speedup=2)
    row("vam with p-values", ours("vam", "gobp", pvalues=True))
    own_pca()
    compare()

    heading("Scores: PBMC with Hallmark, 50 sets")
    for method in METHODS:
        row(method, ours(method, "hallmark"), peer=peer(method, "hallmark"), least_speedup=2)
    print(f"\n\\* Timed on {PEER_CELLS} cells, and scaled up in proportion.")

    heading("Scores: ten copies of PBMC with GO BP", copies=10)
    for method in METHODS:
        row(method, ours(method, "gobp", 10), copies=10)

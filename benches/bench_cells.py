"""The module, VISION and PAGODA scores, variable sets, the cell cycle and saved models, on PBMC."""

import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import gsakit as gk
from bench_scorers import SCANPY_SETS, SIZES, matched, scanpy_module
from harness import (
    SET_FILES,
    collection,
    heading,
    measure,
    pbmc,
    print_row,
    row,
    time_command,
)


def scored(method: str, sets: Any, copies: int = 1, **options: Any) -> gk.Scores:
    return getattr(gk.score, method)(pbmc(copies), sets, inplace=False, **SIZES, **options)


def scores() -> None:
    given, peer = matched("gobp"), scanpy_module()
    for case, method, options in [
        ("module", "module", {}),
        ("module, Seurat's", "module", {"flavor": "seurat"}),
        ("vision", "vision", {}),
    ]:
        for kind, sets in [("a dict", given), ("GeneSets", collection("gobp"))]:
            timing = measure(partial(scored, method, sets, **options), 9)
            row(f"{case}, given {kind}", timing, most_y=0.3, peer=peer, least_speedup=500)
    row("pagoda", measure(partial(scored, "pagoda", given), 3))


def cell_cycle() -> None:
    peer = None
    if find_spec("scanpy"):
        import scanpy

        from gsakit.score._cell_cycle import _TIROSH

        cells = pbmc().copy()
        s, g2m = ([x for x in names.split() if x in cells.var_names] for names in _TIROSH.values())
        call = partial(scanpy.tl.score_genes_cell_cycle, cells, s_genes=s, g2m_genes=g2m)
        peer = "scanpy", measure(call, 3)
    row("cell_cycle", measure(partial(gk.cell_cycle, pbmc())), peer=peer)


def variable_sets() -> None:
    for method, sets, copies in [
        ("vision", "gobp", 1),
        ("vam", "gobp", 1),
        ("pagoda", "gobp", 1),
        ("vision", "hallmark", 1),
        ("vision", "hallmark", 10),
    ]:
        timing = measure(partial(gk.variable_sets, scored(method, collection(sets), copies)), 3, 4)
        case = f"variable_sets, {method}, {sets}, {len(pbmc(copies)):,} cells"
        row(case, timing, most_y=10 if sets == "gobp" else None)


def files(folder: Path) -> None:
    cells, model, out = folder / "cells.h5ad", folder / "model.gsakit", folder / "scores.h5ad"
    for method in ("vam", "reset"):
        save = partial(scored(method, collection("gobp")).model.save, model)
        timing = measure(save)
        row(f"saving {method}, {model.stat().st_size / 1e6:.0f} MB", timing)
        row("reading it", measure(partial(gk.read_model, model)))
    pbmc().write_h5ad(cells)
    fit = ["score", "vision", cells, "--sets", SET_FILES["hallmark"], "-o", out]
    row("gsakit score vision --save-model, Hallmark", time_command(*fit, "--save-model", model))
    row("gsakit score --model", time_command("score", cells, "--model", model, "-o", out))
    ranking = time_command("variable-sets", out, "--cells", cells, "--model", model)
    row("gsakit variable-sets", ranking)
    row("gsakit cell-cycle", time_command("cell-cycle", cells))


def level() -> None:
    """Random sets of three sizes, from all genes and from the lowest and highest."""
    random = np.random.default_rng(0)
    genes = pbmc().var_names[np.argsort(-pbmc().X.mean(axis=0).A1)]
    pools = {"all": genes, "low": genes[7000:], "top 10%": genes[:1400], "top 2%": genes[:300]}
    sets = {
        f"{name}|{size}|{at}": random.choice(pool, size, replace=False)
        for name, pool in pools.items()
        for size in (10, 30, 150)
        for at in range(200)
    }
    print("\n| Scores | p < 0.05 | By pool of genes | p < 0.005 | padj < 0.05 |")
    print("|---|--:|---|--:|--:|")
    for method in ("vision", "vam", "aucell", "module", "pagoda"):
        table = gk.variable_sets(scored(method, sets))
        pvalues = table["pvalue"]
        by_pool = (pvalues < 0.05).groupby(table["gene_set"].str.split("|").str[0]).mean()
        print_row(
            method,
            f"{(pvalues < 0.05).mean():.3f}",
            f"{by_pool.min():.3f} to {by_pool.max():.3f}",
            f"{(pvalues < 0.005).mean():.4f}",
            (table["padj"] < 0.05).sum(),
        )


def main() -> None:
    heading("Cells: PBMC, with GO BP unless it says otherwise")
    scores()
    cell_cycle()
    variable_sets()
    with tempfile.TemporaryDirectory() as folder:
        files(Path(folder))
    print(f"\n\\* Timed on {SCANPY_SETS} sets, and scaled up in proportion.")
    level()

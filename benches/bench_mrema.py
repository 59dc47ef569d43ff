"""MREMA: the paper's case, how the cost grows, and inputs unlike the paper's."""

from functools import partial

import numpy as np
import pandas as pd

import gsakit as gk
from enrich_cases import command
from harness import DATA, Timing, collection, heading, measure, random_sets, row

# The published R code on BLCA with KEGG, timed once on two cores of an AMD EPYC.
R_SECONDS = {1: 48.0, 2: 63.0, 6: 49.0}
MOST_Y = {1: 0.7, 2: 0.7, 6: 7.0}


def read(name: str) -> pd.DataFrame:
    table = pd.read_csv(DATA / "tables" / name, index_col=0)
    return table.set_axis(table.index.astype(str))


def time(table: pd.DataFrame, sets: gk.GeneSets, **options: int) -> Timing:
    return measure(partial(gk.enrich.mrema, table, sets, **options), budget=1.0)


def resampled(table: pd.DataFrame, genes: np.ndarray) -> pd.DataFrame:
    """Rows drawn from a real table, under other names."""
    return table.sample(len(genes), replace=True, random_state=0).set_axis(genes)


def paper() -> None:
    heading("MREMA, BLCA with KEGG (5,401 genes, 337 sets)")
    kegg = gk.read_gene_sets(DATA / "sets/kegg_entrez.gmt")
    table = read("blca_deseq2.csv").dropna()
    table = table[table.index.isin(kegg.genes)]
    for df, seconds in R_SECONDS.items():
        timing = time(table, kegg, df=df, min_size=5)
        case = f"{df}DF ({seconds / timing.seconds:,.0f}x R's recorded {seconds:g} s)"
        row(case, timing, most_y=MOST_Y[df])


def growth() -> None:
    heading("MREMA with GO BP, as the table grows (LNCaP's rows, resampled)")
    lncap, gobp = read("lncap_pydeseq2.csv.gz"), collection("gobp")
    names = np.array([*gobp.genes, *(f"other{i}" for i in range(40_000))], dtype=object)
    np.random.default_rng(0).shuffle(names[:20_000])
    for genes in (5_000, 10_000, 20_000, 40_000):
        table = resampled(lncap, names[:genes])
        timing, sets = time(table, gobp), len(gk.enrich.mrema(table, gobp))
        each = 1e9 * timing.seconds / (genes * sets)
        row(f"1DF, {genes:,} genes, {sets:,} sets: {each:.2f} ns a gene and set", timing)
        if genes == 20_000:
            row("2DF, the same", time(table, gobp, df=2))
            row("6DF, the same", time(table, gobp, df=6))


def other_inputs() -> None:
    heading("MREMA on other inputs")
    lncap, gobp = read("lncap_pydeseq2.csv.gz"), collection("gobp")
    yeast, voom = read("yeast_deseq2_results.csv"), read("LN_limma_voom_results.csv.gz")
    rng = np.random.default_rng(0)
    unchanged = lncap.assign(log2FoldChange=lncap["lfcSE"] * rng.standard_t(6, len(lncap)))
    cases = {
        "LNCaP, Hallmark": (lncap, collection("hallmark")),
        "LNCaP, GO BP": (lncap, gobp),
        "LNCaP, 4,000 sets of 3": (lncap, random_sets(lncap.index, 4_000, 3)),
        "LNCaP, 200 sets of 2,000": (lncap, random_sets(lncap.index, 200, 2_000)),
        "LNCaP, 20,000 sets of 50": (lncap, random_sets(lncap.index, 20_000, 50)),
        "Yeast, 2,000 sets of 50": (yeast, random_sets(yeast.index, 2_000, 50)),
        "limma-voom (few DE genes), 2,000 sets of 50": (voom, random_sets(voom.index, 2_000, 50)),
        "Noise with LNCaP's errors, GO BP": (unchanged, gobp),
    }
    for name, (table, sets) in cases.items():
        limits = {"min_size": 3, "max_size": 2_000} if "sets of" in name else {}
        for df in (1, 6):
            row(f"{df}DF, {name}", time(table, sets, df=df, **limits))
    row("1DF, LNCaP, GO BP, fold_change=4 (40 DE genes)", time(lncap, gobp, fold_change=4))
    row("1DF, LNCaP, GO BP, one thread", time(lncap, gobp, n_jobs=1))
    row("1DF, LNCaP, GO BP, command line", command("mrema"))


def main() -> None:
    paper()
    growth()
    other_inputs()

"""The targets for speed of the tests, the readers and the commands, each beside its yardstick.

Sets are a plain dict, as users give them. Tests are of the LNCaP table with GO BP.
"""

import compileall
import contextlib
import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gsakit as gk
from bench_differential import in_limma, simulated
from bench_gsea import gseapy_multilevel
from enrich_cases import LNCAP, lncap
from gsakit import cli
from gsakit._base.run import thread_count
from gsakit._io.table_writing import write_table
from harness import (
    DATA,
    SET_FILES,
    Timing,
    as_dict,
    collection,
    heading,
    measure,
    row,
    time_command,
)

type Peer = tuple[str, Timing] | None


def genesets_call(sets: dict[str, list[str]]) -> Callable[..., Any]:
    """It is given the hits and the pairs of the sets that we test, ready matched."""
    import genesets

    padj = lncap()["padj"].dropna()
    universe = set(padj.index)
    found = {name: [gene for gene in genes if gene in universe] for name, genes in sets.items()}
    pairs = [(gene, name) for name, x in found.items() if 10 <= len(x) <= 500 for gene in x]
    return partial(genesets.mgsa, pairs, padj.index[padj < 0.05].tolist(), padj.index.tolist())


def genesets_mgsa(sets: dict[str, list[str]]) -> Peer:
    if not find_spec("genesets"):
        return None
    return "genesets", measure(genesets_call(sets), 5, budget=2)


def mgsa_errors(sets: dict[str, list[str]], seeds: range = range(1, 21)) -> None:
    """What each one's time buys."""
    peer = genesets_call(sets)
    ours = [gk.enrich.mgsa(lncap(), sets, rng=seed).set_index("gene_set") for seed in seeds]
    theirs = [pd.DataFrame(peer(seed=seed)["terms"]).set_index("id") for seed in seeds]
    own, other = (
        pd.concat([run["posterior"] for run in runs], axis=1).fillna(0).std(axis=1).max()
        for runs in (ours, theirs)
    )
    print(
        f"\nWith Hallmark, the largest standard deviation of an MGSA posterior over {len(seeds)} "
        f"seeds is {own:.2g}, and {other:.2g} in genesets."
    )


def rsfgsea(folder: Path, sets: str = "gobp") -> Peer:
    if not find_spec("rsfgseapy"):
        return None
    import rsfgseapy

    collection(sets).write_gmt(path := folder / "sets.gmt")
    options = {"minSize": 10, "maxSize": 500, "eps": 0.0, "nproc": thread_count(None), "seed": 1}
    call = partial(rsfgseapy.run_gsea_py, lncap()["stat"].to_dict(), str(path), **options)
    return "rsfgseapy", measure(call, 1)


def tests(folder: Path) -> None:
    table, sets = lncap(), as_dict(collection("gobp"))

    def timed(method: str, repeats: int = 5, **options: object) -> Timing:
        return measure(partial(getattr(gk.enrich, method), table, sets, **options), repeats, 2.5)

    row("MGSA at its defaults", timed("mgsa"), peer=genesets_mgsa(sets), least_speedup=2)
    gseapy = None
    if find_spec("gseapy"):
        gseapy = "GSEApy", measure(partial(gseapy_multilevel, table["stat"], sets), 1)
    row("GSEA's default, check included", timed("gsea"), most_y=1.3, peer=gseapy)
    signed = timed("gsea", mode="signed", correlation="ignore")
    row("Signed GSEA", signed, most_y=0.8, peer=rsfgsea(folder))
    row("camera, with the check", timed("camera", 9), most_y=0.1)
    given = measure(partial(gk.enrich.camera, table, collection("gobp")), 9)
    row("The same, given GeneSets", given, most_y=0.1)
    row("rna_enrich", timed("rna_enrich"), most_y=1)
    row("gengo", timed("gengo"), most_y=1)
    row("mfa", timed("mfa"), most_y=20)


def few_sets(folder: Path) -> None:
    """With Hallmark. The steps of genesets' one chain fall with the number of sets."""
    table, sets = lncap(), as_dict(collection("hallmark"))
    signed = partial(gk.enrich.gsea, table, sets, mode="signed", correlation="ignore")
    row("Signed GSEA, Hallmark", measure(signed), peer=rsfgsea(folder, "hallmark"), least_speedup=2)
    mgsa = partial(gk.enrich.mgsa, table, sets)
    row("MGSA, Hallmark", measure(mgsa), peer=genesets_mgsa(sets), least_speedup=2)


def linear_model() -> None:
    counts, sheet = simulated(3)
    call = partial(gk.differential, counts, sheet, design="~ group", contrast="group[b]")
    limma = None
    if shutil.which("Rscript"):
        theirs, _ = in_limma(counts.loc[call().table.index], sheet, "~ group")
        limma = "limma-voom", Timing(theirs, np.nan)
    row("differential, 3 against 3", measure(call), peer=limma, least_speedup=5)
    options = {"design": "~ pair + group", "contrast": ("group", "b", "a")}
    few, many = (
        measure(partial(gk.differential, *simulated(pairs, 5000), **options), 3, budget=1)
        for pairs in (50, 200)
    )
    linear = "four times 50 pairs", Timing(4 * few.seconds, np.nan)
    row("differential, 200 pairs of 5,000 genes", many, peer=linear, least_speedup=1)


def readers(folder: Path) -> None:
    random = np.random.default_rng(0)
    matrices = {
        "20,000 x 200 counts": random.poisson(100, (20_000, 200)),
        "20,000 x 100 log values": random.normal(8, 2, (20_000, 100)).round(5),
        "300 x 15,000 counts": random.poisson(0.3, (300, 15_000)),
    }
    path = folder / "matrix.tsv"
    for case, values in matrices.items():
        write_table(pd.DataFrame(values).rename(index="G{}".format, columns="s{}".format), path)
        pandas = "pandas", measure(partial(pd.read_csv, path, sep="\t", index_col=0), 5, budget=1)
        row(f"Read {case}", measure(partial(gk.read_matrix, path)), peer=pandas, least_speedup=2)
    # Version 0.1.0 took 1 Y.
    row("Read GO BP's GMT", measure(partial(gk.read_gene_sets, SET_FILES["gobp"])), most_y=0.25)


def commands(folder: Path) -> None:
    """The work is the same command in this process, where everything is already imported."""
    compileall.compile_dir(Path(gk.__file__).parent, quiet=1)  # as installing does
    bare = [sys.executable, "-c", "import pandas, scipy.special"]
    imports = measure(partial(subprocess.run, bare, check=True), 3).seconds
    counts = [DATA / "bulk/lncap_counts.tsv.gz", "--samples", DATA / "bulk/lncap_samples.tsv"]
    sets = ["--sets", SET_FILES["hallmark"]]
    cases = {
        "enrich gsea, a table": ["enrich", "gsea", LNCAP, *sets],
        "enrich camera, a table": ["enrich", "camera", LNCAP, *sets],
        "score gsva, a text matrix": ["score", "gsva", DATA / "bulk/P53.txt.gz", *sets],
        "differential": ["differential", *counts, "--contrast", "condition", "DHT", "control"],
    }
    for number, (case, words) in enumerate(cases.items()):
        words = [*map(str, words), "-o", str(folder / f"{number}.tsv")]
        with contextlib.redirect_stderr(io.StringIO()):
            work = measure(partial(cli.main, words), 3).seconds
        allowed = "1.5 imports and the work", Timing(1.5 * imports + work, np.nan)
        row(f"gsakit {case}", time_command(*words), peer=allowed, least_speedup=1)


def main() -> None:
    heading("Targets of the tests, the readers and the commands")
    with tempfile.TemporaryDirectory() as scratch:
        tests(Path(scratch))
        few_sets(Path(scratch))
        linear_model()
        readers(Path(scratch))
        commands(Path(scratch))
    if find_spec("genesets"):
        mgsa_errors(as_dict(collection("hallmark")))

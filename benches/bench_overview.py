"""Every method beside its fastest peer, with GO BP as a dict: the manual's table and chart."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt

import gsakit as gk
from bench_gsea import gseapy_multilevel
from bench_scorers import METHODS, SIZES, given_pcs, matched, peer, scanpy_module
from bench_slpr import glmnet
from bench_test_targets import Peer, genesets_mgsa, rsfgsea
from enrich_cases import lncap
from harness import Timing, as_dict, collection, measure, pbmc, print_row

CHART = Path(__file__).parents[1] / "docs/images/speed.png"
NAMES = {"scipy": "SciPy's product", "gseapy*": "GSEApy*", "pyucell*": "pyUCell*"}

type Row = tuple[str, Timing, Peer]


def scorers() -> Iterator[Row]:
    for method in sorted(METHODS):
        # A peer is given the sets that pass our limits on size, and so are we.
        call = partial(getattr(gk.score, method), pbmc(), matched("gobp"), inplace=False, **SIZES)
        options = {"embedding": given_pcs()} if method == "reset" else {}
        other = scanpy_module() if method == "module" else peer(method, "gobp")
        yield method, measure(partial(call, **options), 9, budget=2), other


def tests() -> Iterator[Row]:
    table, sets = lncap(), as_dict(collection("gobp"))

    def timed(method: str, **options: object) -> Timing:
        return measure(partial(getattr(gk.enrich, method), table, sets, **options), 9, budget=2)

    gseapy = "GSEApy", measure(partial(gseapy_multilevel, table["stat"], sets), 1)
    yield "gsea", timed("gsea"), gseapy
    with tempfile.TemporaryDirectory() as folder:
        other = rsfgsea(Path(folder))
    yield "gsea, signed", timed("gsea", mode="signed", correlation="ignore"), other
    yield "mgsa", timed("mgsa"), genesets_mgsa(sets)
    other = None
    if shutil.which("Rscript"):
        other = "cv.glmnet", glmnet(table["log2FoldChange"], collection("gobp"))[0]
    yield "slpr", timed("slpr"), other
    for method in ("camera", "gengo", "mfa", "mrema", "ora", "rank_test", "rna_enrich"):
        yield method, timed(method), None


def draw(leads: dict[str, float]) -> None:
    figure, axes = plt.subplots(figsize=(7, 0.3 * len(leads) + 0.9), layout="constrained")
    labels = sorted(leads, key=leads.__getitem__)
    bars = axes.barh(labels, [leads[label] - 1 for label in labels], left=1, color="#0072B2")
    axes.bar_label(bars, [times(leads[label]) for label in labels], padding=3)
    axes.set(
        xscale="log", xlabel="The peer's time over gsakit's", xlim=(1, 5 * max(leads.values()))
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=100)


def times(lead: float) -> str:
    return f"{lead:.1f}x" if lead < 10 else f"{float(f'{lead:.2g}'):,.0f}x"


def main() -> None:
    leads = {}
    for title, rows in [("Scores of PBMC", scorers()), ("Tests of the LNCaP table", tests())]:
        print(f"\n### {title}\n")
        print_row("Method", "Seconds", "Peer", "Its time over ours")
        print_row("---", "--:", "---", "--:")
        for method, timing, other in rows:
            against = "", ""
            if other is not None:
                name, lead = NAMES.get(other[0], other[0]), other[1].seconds / timing.seconds
                leads[f"{method} against {name}"] = lead
                against = name, times(lead)
            print_row(f"`{method}`", f"{timing.seconds:.2g}", *against)
    print("\n\\* Timed on some of the cells or sets, and scaled up in proportion.")
    draw(leads)

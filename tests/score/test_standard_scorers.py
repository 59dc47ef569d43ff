"""GSVA, ssGSEA, PLAGE, z-score, AUCell, UCell, ULM and the mean."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gsakit as gk
from cell_data import COUNTS, LOGGED, SETS, as_anndata, assert_close, hallmark, pbmc
from gsakit.score import _gsva
from support import SMALL, real_sets, small_table

BULK, BULK_COUNTS = small_table("bulk_log"), small_table("bulk_counts")
BULK_SETS = gk.read_gene_sets(SMALL / "bulk_sets.gmt")
SIGNED = {
    name: dict(zip(genes, np.resize([1.0, -2.0, 0.5], len(genes)), strict=True))
    for name, genes in SETS.items()
}


def by_set(formula, values, sets):
    return pd.DataFrame(
        {name: formula(values.columns.isin(genes)) for name, genes in sets.items()}, values.index
    )


def naive_ssgsea(values, sets):
    ranks = stats.rankdata(values, axis=1)
    return by_set(
        lambda x: (
            (ranks[:, x] ** 1.25).sum(1) / (ranks[:, x] ** 0.25).sum(1) - ranks[:, ~x].mean(1)
        ),
        values,
        sets,
    )


def shared_among_ties(keys, by_place):
    """Each gene's mean of `by_place` over the places of its tie, the highest key first."""
    first, last = (
        stats.rankdata(-np.asarray(keys), how, axis=-1).astype(int) for how in ("min", "max")
    )
    totals = np.concatenate([[0], np.cumsum(by_place)])
    return (totals[last] - totals[first - 1]) / (last - first + 1)


def naive_aucell(values, sets, top):
    by_place = np.maximum(top - np.arange(1, values.shape[1] + 1), 0)
    credits = shared_among_ties(values, by_place)
    return by_set(lambda x: credits[:, x].sum(1) / by_place[: x.sum()].sum(), values, sets)


def naive_ucell(values, sets, max_rank):
    ranks = stats.rankdata(-values.mask(values == 0), axis=1, nan_policy="omit")
    ranks = np.fmin(ranks, max_rank)

    def formula(x):
        least = x.sum() * (x.sum() + 1) / 2
        return 1 - (ranks[:, x].sum(1) - least) / (x.sum() * max_rank - least)

    return by_set(formula, values, sets)


def naive_gsva(values, sets, kernel="gaussian", new=None):
    values = values.loc[:, values.std() > 0]
    new = values if new is None else new[values.columns]
    at, others = new.to_numpy()[:, None], values.to_numpy()[None]
    kernels = {
        "gaussian": lambda: stats.norm.cdf(at, others, values.std().to_numpy() / 4),
        "poisson": lambda: stats.poisson.cdf(at, others + 0.5),
        "ecdf": lambda: at >= others,
    }
    levels = np.round(kernels[kernel]().mean(axis=1) * 2**30)
    weights = shared_among_ties(levels, np.abs(values.shape[1] / 2 - np.arange(values.shape[1])))
    steps = [np.unique(-row, return_inverse=True)[1] for row in levels]

    def formula(x):
        moves = np.where(x, weights / weights[:, x].sum(1, keepdims=True), -1 / (~x).sum())
        walks = [
            np.cumsum(np.bincount(step, move)) for step, move in zip(steps, moves, strict=True)
        ]
        return [walk.max() + walk.min() for walk in walks]

    return by_set(formula, new, sets)


@pytest.mark.parametrize(
    ("method", "options"), [("ssgsea", {}), ("zscore", {}), ("aucell", {"top": 75})]
)
def test_agrees_with_r(method, options):
    scores = getattr(gk.score, method)(BULK, BULK_SETS, **options).scores
    assert_close(scores, small_table(method), 0, 1e-6)


def test_plage_agrees_with_r_and_follows_the_mean():
    scores, expected = gk.score.plage(BULK, BULK_SETS).scores, small_table("plage")
    assert_close(scores, expected * np.sign((expected * scores).sum()), 0, 1e-5)
    assert ((scores * gk.score.zscore(BULK, BULK_SETS).scores).sum() > 0).all()


def test_gsva_agrees_with_r():
    assert_close(gk.score.gsva(BULK, BULK_SETS).scores, small_table("gsva_gaussian"), 0.005)
    poisson = gk.score.gsva(BULK_COUNTS, BULK_SETS, kernel="poisson").scores
    assert_close(poisson, small_table("gsva_poisson_on_counts"), 0.02)
    ecdf, expected = gk.score.gsva(BULK, BULK_SETS, kernel="ecdf").scores, small_table("gsva_ecdf")
    assert np.corrcoef(ecdf.to_numpy().ravel(), expected.to_numpy().ravel())[0, 1] > 0.9


@pytest.mark.parametrize(
    ("values", "kernel"),
    [
        (LOGGED, "gaussian"),
        (LOGGED.where(COUNTS > 4, 0), "gaussian"),
        (LOGGED - 4, "gaussian"),
        (COUNTS, "poisson"),
        (COUNTS * 9000, "poisson"),
        (LOGGED, "ecdf"),
    ],
)
def test_gsva_is_its_definition(values, kernel):
    errors = (
        gk.score.gsva(values, SETS, kernel=kernel).scores - naive_gsva(values, SETS, kernel)
    ).abs()
    # Genes whose CDF differ by under a millionth may trade places.
    assert (errors < 1e-5).mean(axis=None) > 0.97
    assert errors.max(axis=None) < 0.01


def test_gsva_places_new_cells_in_the_reference_distributions():
    new = LOGGED[100:] * np.linspace(0.2, 3, 50)[:, None]
    scores = gk.score.gsva(LOGGED[:100], SETS).model.score(new, normalize=False).scores
    assert (scores - naive_gsva(LOGGED[:100], SETS, new=new)).abs().median(axis=None) < 1e-6


@pytest.mark.parametrize("lowest", [0, -2])
def test_gsva_where_values_tie_with_the_zeros_of_other_genes(lowest):
    """Each gene is 0 in a share of its own, so there are many groups of zeros to pass or join."""
    random = np.random.default_rng(0)
    values = random.integers(lowest, 4, (75, 200)) * (random.random((75, 200)) < random.random(200))
    values = pd.DataFrame(values, columns=COUNTS.columns)
    scores = gk.score.gsva(values, SETS, kernel="ecdf", normalize=False).scores
    np.testing.assert_allclose(scores, naive_gsva(values, SETS, "ecdf"), 0, 1e-5)


def test_gsva_with_more_genes_than_16_bits_count():
    values = pd.DataFrame(np.random.default_rng(0).integers(1, 4, (5, 70_000)) / 2).add_prefix("g")
    sets = {"set": values.columns[::900]}
    assert_close(
        gk.score.gsva(values, sets, kernel="ecdf").scores, naive_gsva(values, sets, "ecdf")
    )


def test_gsva_refusals(monkeypatch):
    with pytest.raises(gk.InputError, match="needs counts"):
        gk.score.gsva(LOGGED, SETS, kernel="poisson")
    monkeypatch.setattr(_gsva, "MOST_ECDF_VALUES", 1000)
    with pytest.raises(gk.InputError, match="up to 1,000"):
        gk.score.gsva(LOGGED, SETS, kernel="ecdf")


@given(st.integers(0, 10_000), st.integers(2, 20), st.integers(8, 60), st.integers(-2, 0))
@pytest.mark.filterwarnings("ignore:With two samples")
def test_rank_methods_with_heavy_ties(seed, n_cells, n_genes, lowest):
    random = np.random.default_rng(seed)
    values = pd.DataFrame(random.integers(lowest, 3, (n_cells, n_genes)) / 2).add_prefix("g")
    values.iloc[0], values.iloc[1, :] = values.iloc[0] * 0, values.iloc[1].replace(0, 0.5)
    sets = {
        f"s{size}": random.choice(values.columns, size, replace=False)
        for size in (2, 5, n_genes - 1)
    }
    common = {"min_size": 1, "normalize": False}
    assert_close(gk.score.ssgsea(values, sets, **common).scores, naive_ssgsea(values, sets))
    top = int(random.integers(2, n_genes + 1))
    assert_close(
        gk.score.aucell(values, sets, top=top, **common).scores, naive_aucell(values, sets, top)
    )
    assert_close(
        gk.score.ucell(values, sets, max_rank=n_genes, **common).scores,
        naive_ucell(values, sets, n_genes),
    )
    assert_close(
        gk.score.gsva(values, sets, kernel="ecdf", **common).scores,
        naive_gsva(values, sets, "ecdf"),
    )


def test_aucell_takes_5_percent_rounded_up():
    assert_close(
        gk.score.aucell(COUNTS.iloc[:, :190], SETS).scores,
        naive_aucell(COUNTS.iloc[:, :190], SETS, 10),
    )


@pytest.mark.parametrize("top", [30, 60, 99])
@pytest.mark.parametrize("kind", ["smooth", "tied", "mostly negative", "vast range"])
def test_ranking_only_the_top_of_a_full_sample_changes_no_score(kind, top):
    draws = np.random.default_rng(0).normal(size=LOGGED.shape)
    shaped = {
        "smooth": 8 + draws,
        "tied": np.round(8 + draws),
        "mostly negative": draws - 0.7,
        "vast range": np.exp(12 * draws),
    }
    values = pd.DataFrame(shaped[kind], LOGGED.index, LOGGED.columns)
    sets = {"first": LOGGED.columns[:20], "spread": LOGGED.columns[::9]}
    aucell = gk.score.aucell(values, sets, top=top, normalize=False)
    assert_close(aucell.scores, naive_aucell(values, sets, top))
    ucell = gk.score.ucell(values, sets, max_rank=top, normalize=False)
    assert_close(ucell.scores, naive_ucell(values, sets, top))


def test_ssgsea_scaled_by_range():
    plain = naive_ssgsea(LOGGED, SETS)
    scaled = gk.score.ssgsea(LOGGED, SETS, scale_by_range=True, chunk_size=40).scores
    assert_close(scaled, plain / np.ptp(plain.to_numpy()))


def test_weighted_sums():
    weights = pd.DataFrame(SIGNED).reindex(LOGGED.columns).fillna(0)
    z_scores = (LOGGED - LOGGED.mean()) / LOGGED.std()
    assert_close(gk.score.mean(COUNTS, SIGNED).scores, LOGGED @ weights / weights.abs().sum())
    assert_close(
        gk.score.zscore(COUNTS, SIGNED).scores, z_scores @ weights / np.sqrt((weights**2).sum())
    )
    for sets, design in [(SIGNED, weights), (SETS, weights.ne(0).astype(float))]:
        fits = {
            name: [stats.linregress(design[name], row) for row in LOGGED.to_numpy()[:20]]
            for name in design
        }
        expected = pd.DataFrame(
            {name: [fit.slope / fit.stderr for fit in fits[name]] for name in fits},
            LOGGED.index[:20],
        )
        assert_close(gk.score.ulm(LOGGED[:20], sets).scores, expected)


def test_plage_is_oriented_by_the_signs():
    repressed = {name: dict.fromkeys(genes, -1) for name, genes in SETS.items()}
    assert_close(gk.score.plage(LOGGED, repressed).scores, -gk.score.plage(LOGGED, SETS).scores, 0)


def test_ucell_signs_and_missing_genes():
    up, down = list(SETS["planted_a"]), list(SETS["planted_b"])
    values = LOGGED.assign(absent=0.0)
    sides = naive_ucell(values, {"up": up, "down": [*down, "absent"], "found": down}, 80)
    by_weight = {"set": dict.fromkeys(up, 1) | dict.fromkeys([*down, "absent"], -1)}
    by_suffix = {"set": [*(f"{gene}+" for gene in up), *(f"{gene}-" for gene in [*down, "absent"])]}
    for sets in (by_weight, by_suffix):
        for missing_genes, side in [("impute", "down"), ("skip", "found")]:
            result = gk.score.ucell(
                LOGGED, sets, max_rank=80, negative_weight=0.5, missing_genes=missing_genes
            )
            np.testing.assert_allclose(
                result.scores["set"], (sides["up"] - 0.5 * sides[side]).clip(0), atol=1e-6
            )
    assert "max_rank=26" in gk.score.ucell(LOGGED, SETS, max_rank=26).skipped["planted_b"]


def test_null_data_gives_the_scores_that_theory_expects():
    random = np.random.default_rng(0)
    values = pd.DataFrame(random.normal(size=(400, 1000))).add_prefix("g")
    sets = {f"s{at}": values.columns[at::25] for at in range(25)}

    def scores(method, **options):
        return getattr(gk.score, method)(values, sets, **options).scores.to_numpy(float).ravel()

    assert stats.kstest(scores("zscore"), "norm").pvalue > 0.01
    assert stats.kstest(scores("ulm"), stats.t(998).cdf).pvalue > 0.01
    assert stats.kstest(scores("mean"), stats.norm(0, 40**-0.5).cdf).pvalue > 0.01
    assert stats.kstest(scores("plage"), stats.norm(0, 400**-0.5).cdf).pvalue > 0.01
    assert abs(scores("gsva").mean()) < 0.01
    assert scores("aucell").mean() == pytest.approx(40 * 1225 / 1000 / 1180, rel=0.02)
    assert scores("ucell", max_rank=1000).mean() == pytest.approx(499.5 / 979.5, rel=0.01)
    assert scores("ssgsea", exponent=0).mean() == pytest.approx(0, abs=1)


@pytest.mark.parametrize(
    ("method", "weighted"),
    [(name, False) for name in ["mean", "zscore", "ulm", "vam", "aucell", "ucell", "ssgsea"]]
    + [(name, True) for name in ["mean", "ulm", "vam"]],
)
def test_sums_by_set_and_by_gene_agree(method, weighted):
    # Two small sets fetch their members from a table; among large ones, genes go to their sets.
    random = np.random.default_rng(0)
    values = pd.DataFrame(random.poisson(0.04, (203, 2000))).add_prefix("g")

    def drawn(size):
        genes = random.choice(values.columns, size, replace=False)
        return dict(zip(genes, random.uniform(0.5, 2, size), strict=True)) if weighted else genes

    few = {"a": drawn(31), "b": drawn(20)}
    score = getattr(gk.score, method)
    among_many = score(values, few | {f"large{at}": drawn(300) for at in range(200)}).scores
    assert_close(among_many[list(few)], score(values, few).scores, 1e-6, 1e-6)


@pytest.mark.filterwarnings("ignore")
class TestBesidePeers:
    def test_ucell_is_pyucell(self):
        pyucell = pytest.importorskip("pyucell")
        sets = {name: list(genes) for name, genes in list(hallmark().items())[:10]}
        sets["signed"] = ["CD3D+", "CD3E", "CD2+", "NONE+", "CD79A-", "MS4A1-", "LYZ-"]
        cells = pbmc()[:200].copy()
        pyucell.compute_ucell_scores(cells, sets, suffix="", n_jobs=1)
        assert_close(gk.score.ucell(cells, sets).scores, cells.obs[list(sets)], 1e-6)

    def test_ulm_is_decouplers(self):
        decoupler = pytest.importorskip("decoupler")
        cells, network = pbmc()[:200].copy(), real_sets("progeny_human_top100.tsv").to_frame()
        decoupler.mt.ulm(cells, network, empty=False)
        expected = cells.obsm["score_ulm"]
        assert_close(gk.score.ulm(cells, network).scores, expected, 1e-5, 1e-5)

    def test_decoupler_reads_stored_scores(self):
        decoupler = pytest.importorskip("decoupler")
        cells = as_anndata(COUNTS)
        scores = gk.score.aucell(cells, SETS).scores
        assert_close(decoupler.pp.get_obsm(cells, "score_aucell").to_df(), scores, 0)

"""What figures and reports say about each method."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    title: str
    summary: str
    citations: tuple[str, ...]
    caution: str = ""


# The columns of MREMA's fit in a set. Those of the fit outside it end in _outside.
MIXTURE = ("de_share", "up_share", "up_mean", "up_sd", "down_mean", "down_sd")

_GSEA = (
    "Subramanian A et al. (2005). Gene set enrichment analysis: a knowledge-based approach for "
    "interpreting genome-wide expression profiles. PNAS 102:15545."
)
_FILTER = (
    "For the absolute filter: Yoon S, Kim SY, Nam D (2016). Improving gene-set enrichment analysis "
    "of RNA-seq data with small replicates. PLOS ONE 11:e0165919."
)
_CAMERA = (
    "Wu D, Smyth GK (2012). Camera: a competitive gene set test accounting for inter-gene "
    "correlation. Nucleic Acids Research 40:e133."
)
_DECOUPLER = (
    "Badia-i-Mompel P et al. (2022). decoupleR: ensemble of computational methods to infer "
    "biological activities from omics data. Bioinformatics Advances 2:vbac016."
)
_INDEPENDENT = (
    "These p-values take genes to be independent. Sets of correlated genes come out significant "
    "too often; gsea_samples, and camera with an estimated correlation, allow for it."
)

METHODS = {
    "gsea": Method(
        "GSEA",
        "Tests whether a set's genes gather at an end of the ranking of all genes.",
        (_GSEA, _FILTER),
        _INDEPENDENT,
    ),
    "gsea_samples": Method(
        "GSEA with sample permutation",
        "Tests whether a set's genes gather at an end of the ranking more than they do when the "
        "samples' labels are shuffled.",
        (_GSEA,),
    ),
    "camera": Method(
        "CAMERA",
        "Tests whether a set's genes changed more than others, allowing for their correlation.",
        (_CAMERA,),
        "With a preset correlation, such as the default of 0.01, sets of more strongly correlated "
        "genes come out significant too often. Given samples, it can be estimated instead.",
    ),
    "rank_test": Method(
        "Rank test",
        "Wilcoxon's rank sum test of a set's genes against the rest, as limma's geneSetTest.",
        (f"The test is described and assessed in: {_CAMERA}",),
        _INDEPENDENT,
    ),
    "ora": Method(
        "Over-representation",
        "Fisher's one-sided exact test of whether a set holds more hits than chance would give.",
        ("Fisher's exact test is a standard method: name it, and the universe of genes.",),
        _INDEPENDENT,
    ),
    "mgsa": Method(
        "MGSA",
        "Finds a few sets that together explain the hits, and gives each a posterior probability.",
        (
            "Bauer S, Gagneur J, Robinson PN (2010). GOing Bayesian: model-based gene set analysis "
            "of genome-scale data. Nucleic Acids Research 38:3523.",
        ),
    ),
    "mrema": Method(
        "MREMA",
        "Compares the share of truly changed genes in a set with that outside it, allowing for "
        "each gene's standard error.",
        (
            "Makrooni et al. (2022). Random-effects meta-analysis of effect sizes as a unified "
            "framework for gene set analysis. PLOS Computational Biology. "
            "doi:10.1371/journal.pcbi.1010278.",
        ),
        _INDEPENDENT,
    ),
    "slpr": Method(
        "SLPR",
        "Selects a few sets that together explain the genes' statistics, by the lasso.",
        (
            "Frost HR, Amos CI (2017). Gene set selection via LASSO penalized regression (SLPR). "
            "Nucleic Acids Research 45:e114.",
        ),
        "There are no p-values: none is valid after selection. Of two sets that overlap heavily, "
        "often only one is selected.",
    ),
    "reset": Method(
        "RESET",
        "Scores how well a set's genes explain where each cell lies among the others.",
        (
            "Frost HR (2024). Reconstruction Set Test (RESET): a computationally efficient method "
            "for single sample gene set testing based on randomized reduced rank reconstruction "
            "error. PLOS Computational Biology. doi:10.1371/journal.pcbi.1012084.",
        ),
        "RESET has no direction. A high score does not mean that the set is up-regulated: its "
        "genes may be unusually high or unusually low in that cell. For direction, use vam or ulm.",
    ),
    "vam": Method(
        "VAM",
        "Scores each cell from 0 to 1 by how far a set's expression exceeds technical noise.",
        (
            "Frost HR (2020). Variance-adjusted Mahalanobis (VAM): a fast and accurate method for "
            "cell-specific gene set scoring. Nucleic Acids Research 48:e94.",
        ),
    ),
    "gsva": Method(
        "GSVA",
        "Scores whether a set's genes are high or low in a sample, relative to the other samples.",
        (
            "Hänzelmann S, Castelo R, Guinney J (2013). GSVA: gene set variation analysis for "
            "microarray and RNA-seq data. BMC Bioinformatics 14:7.",
        ),
    ),
    "ssgsea": Method(
        "ssGSEA",
        "Scores how high a set's genes rank within each sample.",
        (
            "Barbie DA et al. (2009). Systematic RNA interference reveals that oncogenic "
            "KRAS-driven cancers require TBK1. Nature 462:108.",
        ),
    ),
    "plage": Method(
        "PLAGE",
        "Scores each sample on the first principal component of a set's standardised genes.",
        (
            "Tomfohr J, Lu J, Kepler TB (2005). Pathway level analysis of gene expression using "
            "singular value decomposition. BMC Bioinformatics 6:225.",
        ),
    ),
    "zscore": Method(
        "Combined z-score",
        "Combines the z-scores of a set's genes in each sample.",
        (
            "Lee E et al. (2008). Inferring pathway activity toward precise disease "
            "classification. PLoS Computational Biology 4:e1000217.",
        ),
    ),
    "aucell": Method(
        "AUCell",
        "Scores how early a set's genes appear among each cell's most expressed.",
        (
            "Aibar S et al. (2017). SCENIC: single-cell regulatory network inference and "
            "clustering. Nature Methods 14:1083.",
        ),
    ),
    "ucell": Method(
        "UCell",
        "Scores the ranks of a set's genes within each cell, by the Mann-Whitney statistic.",
        (
            "Andreatta M, Carmona SJ (2021). UCell: robust and scalable single-cell gene signature "
            "scoring. Computational and Structural Biotechnology Journal 19:3796.",
        ),
    ),
    "ulm": Method(
        "ULM",
        "The t-value of a regression of each sample's genes on a set's weights.",
        (_DECOUPLER,),
    ),
    "mean": Method("Mean expression", "The weighted mean of a set's genes.", (_DECOUPLER,)),
}

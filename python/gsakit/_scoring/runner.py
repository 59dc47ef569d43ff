"""The course of every scorer: open the data, match the sets, fit, apply."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gsakit._data.blocks import Floats
from gsakit._data.matching import MatchedSets, Signs, match_sets
from gsakit._data.scores import Scores
from gsakit._errors import warn
from gsakit._scoring.dataset import Dataset
from gsakit._scoring.expression import Expression, distinct_genes
from gsakit._scoring.model import Call, Fitted, Model
from gsakit._scoring.outputs import check_room
from gsakit._version import __version__
from gsakit.io.gene_sets import as_gene_sets

_RECORDED = ("layer", "use_raw", "gene_column", "min_size", "max_size")


def run_scorer(
    method: str,
    fit: Callable[[Expression, MatchedSets], Fitted | tuple[Fitted, Floats]],
    arguments: Mapping[str, Any],
    *,
    logged: bool = True,
    signs: Signs = "refused",
    weighted: bool = False,
    competitive: bool = False,
    directional: bool = True,
    n_layers: int = 1,
) -> Scores:
    """Run a scorer, given the `locals()` of its public function.

    `fit` may also return an array whose rows go with the cells. A method is `logged` unless it
    reads counts or ranks. A `weighted` one uses the size of the sets' weights. A `competitive` one
    compares a set with the genes outside it.
    """
    call = Call.of(arguments)
    collection = as_gene_sets(arguments["gene_sets"])
    with call.opened(method, collection.genes) as (dataset, reading):
        genes, gene_map = distinct_genes(dataset.genes)
        sets = match_sets(
            collection,
            genes,
            min_size=arguments["min_size"],
            max_size=arguments["max_size"],
            method=method,
            signs=signs,
            other_columns=dataset.var,
            skip_full=competitive,
        )
        if not weighted:
            sets = _without_weights(sets, method, signs)
        _warn_if_cut(dataset, method, competitive)
        check_room(len(dataset.obs), len(sets), n_layers, call.out)

        expression = Expression(dataset, reading, genes, gene_map, call.normalize)
        outcome = fit(expression, sets)
        expression.warn_of_doubtful_scale(logged)
        fitted, side = outcome if isinstance(outcome, tuple) else (outcome, None)
        table = sets.frame()
        if len(fitted.sets) < len(sets):
            table = table[[name not in fitted.sets.skipped for name in sets.names.tolist()]]
        params = {"method": method, "directional": directional, **fitted.params}
        params |= {name: arguments[name] for name in _RECORDED}
        params |= {"gene_sets": collection.source, "version": __version__}
        params = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in params.items()
        }
        fitted = replace(fitted, reads_all_genes=fitted.reads_all_genes or competitive)
        scale = expression.scale if logged else None
        model = Model(method, genes, fitted, table.assign(**fitted.columns), params, scale)
        return model.apply(call, expression, side)


def _without_weights(sets: MatchedSets, method: str, signs: Signs) -> MatchedSets:
    """The sets with their weights' signs at most."""
    if sets.weights is None:
        return sets
    if (np.abs(sets.weights) != 1).any():
        warn(f"{method} does not use the size of the sets' weights; ulm, mean and zscore do.")
    return replace(sets, weights=np.sign(sets.weights) if signs == "used" else None)


def _warn_if_cut(dataset: Dataset, method: str, competitive: bool) -> None:
    marks = dataset.var.get("highly_variable")
    if marks is not None and pd.api.types.is_bool_dtype(marks) and marks.all():
        harm = (
            "and are compared with an unusual background"
            if competitive
            else "the steady ones above all"
        )
        warn(
            f"The matrix holds only highly variable genes, so in {method} the sets lose most of "
            f"their genes, {harm}. Score all genes: use_raw=True, or the data before that cut."
        )

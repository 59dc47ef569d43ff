from typing import Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from gsakit._base.run import Run
from gsakit._types.blocks import Block, Floats, ScoreArray

DROPPED_BITS: int

class _Limits(Protocol):
    @property
    def near_large(self) -> float: ...
    @property
    def large(self) -> float: ...

class _Extent(Protocol):
    @property
    def n_cells(self) -> int: ...
    @property
    def largest(self) -> float: ...

class _Graph(Protocol):
    @property
    def offsets(self) -> NDArray[np.int64]: ...
    @property
    def members(self) -> NDArray[np.uint32]: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def n_genes(self) -> int: ...

class _Tally(TypedDict):
    nonzero: int
    negative: int
    fractional: int
    near_large: int
    large: int

class _Survey(TypedDict):
    totals: Floats
    detected: Floats
    lowest: float
    highest: float
    tally: _Tally

class _GeneSums(TypedDict):
    sum: Floats
    sum_rest: Floats
    squares: Floats
    squares_rest: Floats
    detected: Floats
    lowest: Floats
    highest: Floats

class _Profiles(TypedDict):
    totals: Floats
    upper_quartiles: Floats
    roots: Floats

class _Libraries(TypedDict):
    totals: Floats
    factors: Floats

def count_levels(pvalues: ScoreArray, run: Run) -> NDArray[np.uint64]: ...
def look_up_levels(
    pvalues: ScoreArray, by_level: ScoreArray, out: ScoreArray, run: Run
) -> None: ...
def survey(block: Block, limits: _Limits) -> _Survey: ...
def moments(block: Block, extent: _Extent) -> _GeneSums: ...
def profiles(block: Block, n_seen: int) -> _Profiles: ...
def libraries(block: Block, reference: Floats) -> _Libraries: ...
def autocorrelation(scores: ScoreArray, graph: _Graph, run: Run) -> Floats: ...
def rank_sums(
    scores: ScoreArray, groups: NDArray[np.uint32], n_groups: int, reference: int | None, run: Run
) -> Floats: ...

# Undoes `log1p`, in place, in the base whose natural logarithm is `unit`.
def unlog(values: Floats, unit: float) -> None: ...

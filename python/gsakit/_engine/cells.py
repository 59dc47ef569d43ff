"""Passes over the cells, a block at a time. A scorer cannot tell where the blocks come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise
from typing import Any, Protocol, Self, TypeAlias

from gsakit import _core
from gsakit._base.errors import InputError
from gsakit._base.run import Run
from gsakit._engine.sources import Csr, Source, Unpacked
from gsakit._io.score_stores import ScoreStore
from gsakit._types.blocks import Block, Floats, Rows, ScoreArray, View, aligned_zeros

# Fills in a block's cells x sets, and may return sums over its cells.
Step: TypeAlias = Callable[[Block, ScoreArray], Floats | None]

# The default block: its stored values, its scores, and its cells, at most.
_BLOCK_VALUES = 6_000_000
_BLOCK_SCORES = 16_000_000
_BLOCK_CELLS = 65_536
# A fit that takes all the cells at once copies them by gene, at 10 bytes a non-zero value.
_ONE_BLOCK_VALUES = 40_000_000


class BadValue(InputError):
    """Carries the row, column and value of an entry, to where their names are known."""


class Sink(Protocol):
    """Takes the scores of consecutive blocks."""

    def buffers(self, start: int, stop: int) -> dict[str, ScoreArray]: ...
    def write(self, start: int, layers: Mapping[str, ScoreArray]) -> None: ...

    @property
    def store(self) -> ScoreStore | None:
        """The output, if other processes can write to it."""


def on_block[Summary](step: Callable[[Block], Summary], block: Block, start: int) -> Summary:
    """`step(block)`, for the block whose first cell is `start`."""
    try:
        return step(block)
    except InputError:
        if (bad := block.rows.first_bad_value()) is None:
            raise
        raise BadValue(start + bad[0], *bad[1:]) from None


def fill(
    steps: Mapping[str, Step], block: Block, layers: Mapping[str, ScoreArray]
) -> Floats | None:
    """Run each layer's step. Returns the sums of the step that makes the scores."""
    return {name: step(block, layers[name]) for name, step in steps.items()}["scores"]


def rows_of(array: Floats | None, start: int, stop: int) -> Floats | None:
    return None if array is None else array[start:stop]


def add_sums(total: Floats | None, part: Floats | None) -> Floats | None:
    return part if total is None or part is None else total + part


@dataclass(frozen=True)
class Cells(ABC):
    shape: tuple[int, int]
    view: View
    run: Run
    chunk_size: int | None
    side: Floats | None
    sizes: Floats | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return self.shape[0]

    def viewed(self, view: View, sizes: Floats | None = None) -> Self:
        return replace(self, view=view, sizes=sizes)

    def beside(self, side: Floats) -> Self:
        """The same cells, whose blocks carry their rows of `side`."""
        return replace(self, side=side)

    def for_last_pass(self) -> Self:
        """The same cells, read with no thought for a later pass."""
        return self

    def in_tall_blocks(self) -> Self:
        """For a step that needs no memory by the cell: tall blocks, if reading copies nothing."""
        return self

    def spans(self, n_stored: int, width: int) -> list[tuple[int, int]]:
        """Blocks of even size, for `width` scores a cell. They never depend on the threads."""
        most = self.chunk_size or min(
            _BLOCK_VALUES * len(self) // max(n_stored, 1), _BLOCK_SCORES // width, _BLOCK_CELLS
        )
        size = -(-len(self) // -(-len(self) // max(most, 1)))
        return list(pairwise([*range(0, len(self), size), len(self)]))

    @abstractmethod
    def rows(self, start: int, stop: int) -> Rows:
        """A few cells, as stored."""

    def few(self, start: int, stop: int) -> Block:
        stop = min(stop, len(self))
        side, sizes = rows_of(self.side, start, stop), rows_of(self.sizes, start, stop)
        return Block(self.rows(start, stop), self.view, Run(1), side, sizes)

    def dense(self, start: int, stop: int) -> Floats:
        """The values of a few cells."""
        return on_block(_core.linalg.to_dense, self.few(start, stop), start)

    @abstractmethod
    def summarise[Summary](
        self,
        label: str,
        step: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        width: int = 1,
    ) -> Summary:
        """One pass: each block's summary, merged in the order of the cells."""

    def each[Summary](self, label: str, step: Callable[[Block], Summary]) -> list[Summary]:
        """One pass: what `step` returns for each block."""
        return self.summarise(label, lambda block: [step(block)], list.__add__)

    @abstractmethod
    def accumulate(
        self, label: str, shape: tuple[int, ...], add: Callable[[Block, Floats], None]
    ) -> Floats:
        """One pass, for a large summary that `add` adds each block to in place."""

    def in_one_block(self) -> Block | None:
        """All the cells, if they are few and in memory, and no size of block was asked for."""
        return None

    @abstractmethod
    def apply(self, steps: Mapping[str, Step], n_sets: int, sink: Sink) -> Floats | None:
        """The last pass: send each block's scores to `sink`, and add up the steps' sums."""


@dataclass(frozen=True)
class LocalCells(Cells):
    """Blocks from memory or disk, on this process's threads."""

    source: Source

    def rows(self, start: int, stop: int) -> Rows:
        return self.for_last_pass().source.read(start, stop)

    def for_last_pass(self) -> Self:
        return replace(self, source=self.source.best) if isinstance(self.source, Unpacked) else self

    def in_tall_blocks(self) -> Self:
        is_borrowed = isinstance(self.source, Csr) and self.source.is_borrowed
        return replace(self, chunk_size=self.chunk_size or _BLOCK_CELLS) if is_borrowed else self

    def _blocks(self, label: str, width: int) -> Iterator[tuple[int, Block]]:
        self.run.begin(label)
        spans = self.spans(self.source.n_stored, width)
        # The next block is read while this one is computed. No thread starts unless it is used.
        with ThreadPoolExecutor(1) as reader:
            ahead: Any = None
            for (start, stop), following in zip(spans, [*spans[1:], None], strict=True):
                rows = self.source.read(start, stop) if ahead is None else ahead.result()
                if following is not None and not self.source.in_memory:
                    ahead = reader.submit(self.source.read, *following)
                run = self.run.part(start / len(self), stop / len(self))
                side, sizes = rows_of(self.side, start, stop), rows_of(self.sizes, start, stop)
                yield start, Block(rows, self.view, run, side, sizes)
                run.report(1.0)

    def summarise[Summary](
        self,
        label: str,
        step: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        width: int = 1,
    ) -> Summary:
        return reduce(
            merge, (on_block(step, block, at) for at, block in self._blocks(label, width))
        )

    def accumulate(
        self, label: str, shape: tuple[int, ...], add: Callable[[Block, Floats], None]
    ) -> Floats:
        total = aligned_zeros(*shape)
        self.summarise(label, lambda block: add(block, total), lambda *_: None)
        return total

    def in_one_block(self) -> Block | None:
        if self.chunk_size or not self.source.in_memory or self.source.n_stored > _ONE_BLOCK_VALUES:
            return None
        return Block(self.source.read(0, len(self)), self.view, self.run, self.side, self.sizes)

    def apply(self, steps: Mapping[str, Step], n_sets: int, sink: Sink) -> Floats | None:
        sums = None
        for start, block in self.for_last_pass()._blocks("scoring", n_sets * len(steps)):
            layers = sink.buffers(start, start + len(block))
            sums = add_sums(sums, on_block(lambda block: fill(steps, block, layers), block, start))  # noqa: B023
            sink.write(start, layers)
        return sums

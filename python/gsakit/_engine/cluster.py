"""Passes over a Dask array. Models travel to the blocks; summaries and scores travel back."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, batched, pairwise
from typing import Any

import cloudpickle
import dask
import numpy as np
from dask.task_spec import Alias, Task

from gsakit._base.run import Run, thread_count
from gsakit._engine.cells import Cells, Sink, Step, add_sums, fill, on_block, rows_of
from gsakit._engine.lazy_files import LazyFile
from gsakit._types.blocks import Block, Floats, Rows, ScoreArray, View, aligned_zeros

# Enough for a task's work to outweigh the sending of its summary.
_TASK_CELLS = 16_384
_FAN_IN = 4
# The summaries that the client merges. Each is a step of the progress bar.
_MOST_SUMMARIES = 32


@dataclass(frozen=True)
class _Pass:
    """What every task of a pass needs. It is one node of the graph, sent once to each worker."""

    work: Callable[[_Blocks], Any]
    view: View
    threads: int

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask would send the arrays as slices of one buffer, where they lose their alignment.
        return _load_pass, (cloudpickle.dumps(vars(self)),)


def _load_pass(fields: bytes) -> _Pass:
    return _Pass(**cloudpickle.loads(fields))


@dataclass(frozen=True)
class _Blocks:
    """A task's blocks, each with its first cell."""

    shared: _Pass
    cells: range
    side: Floats | None
    sizes: Floats | None
    chunks: tuple[Any, ...]  # matrices, or functions that read them

    def __iter__(self) -> Iterator[tuple[int, Block]]:
        start, run = 0, Run(self.shared.threads)
        for chunk in self.chunks:
            read = chunk() if callable(chunk) else chunk
            rows = read if isinstance(read, Rows) else Rows.of(read)
            stop = start + len(rows)
            beside = deepcopy((rows_of(self.side, start, stop), rows_of(self.sizes, start, stop)))
            yield self.cells[start], Block(rows, self.shared.view, run, *beside)
            start = stop


def _run_task(
    shared: _Pass, cells: range, side: Floats | None, sizes: Floats | None, *chunks: Any
) -> Any:
    return shared.work(_Blocks(shared, cells, side, sizes, chunks))


def _loader(chunk: Any) -> Callable[[], Any] | None:
    """What makes a chunk, if that needs no other task, as when it is read from a file."""
    node = chunk.dask[chunk.key]
    while isinstance(node, Alias) and node.target != node.key:
        node = chunk.dask.get(node.target)
    return partial(node, {}) if isinstance(node, Task) and not node.dependencies else None


def _merge_all[Summary](merge: Callable[[Summary, Summary], Summary], *parts: Summary) -> Summary:
    return reduce(merge, parts)


def _client() -> Any:
    """The `distributed` client that computes by default, if there is one."""
    return getattr(dask.base.get_scheduler(), "__self__", None)


@dataclass(frozen=True)
class DaskCells(Cells):
    array: Any
    threads: int  # for each task

    def rows(self, start: int, stop: int) -> Rows:
        return Rows.of(self.array[start:stop].rechunk(-1).compute())

    def _chunks(self, width: int, even: bool) -> tuple[list[int], list[Any]]:
        """Their heights; and the chunks, or else functions that read them. Tall ones are split."""
        if (file := LazyFile.behind(self.array)) is not None:
            spans = self.spans(file.n_stored, width)
            return [b - a for a, b in spans], [partial(file.read, *span) for span in spans]
        sparse = not isinstance(self.array._meta, np.ndarray)
        most = self.spans(0 if sparse else self.array.size, width)[0][1]
        heights = [
            min(most, size - at) for size in self.array.chunks[0] for at in range(0, size, most)
        ]
        if even:
            tallest = max(heights)
            heights = [min(tallest, len(self) - at) for at in range(0, len(self), tallest)]
        chunks = self.array.rechunk((tuple(heights), -1)).to_delayed().ravel().tolist()
        loaders = [_loader(chunk) for chunk in chunks]
        return heights, loaders if all(loaders) else chunks

    def _tasks(
        self, work: Callable[[_Blocks], Any], width: int, even: bool = False
    ) -> tuple[list[int], list[Any]]:
        """The tasks' first cells, then the end; and the tasks. `even` ones have one height.

        Short chunks share a task only if it can read them for itself, so that the matrix stays off
        the network.
        """
        heights, chunks = self._chunks(width, even)
        joined = 1
        if all(isinstance(chunk, partial) for chunk in chunks):
            joined = max(min(self.spans(0, width)[0][1], _TASK_CELLS) // max(heights), 1)
        edges = [0, *accumulate(map(sum, batched(heights, joined, strict=False)))]
        shared = dask.delayed(_Pass(work, self.view, self.threads), traverse=False)
        tasks = []
        for span, group in zip(pairwise(edges), batched(chunks, joined, strict=False), strict=True):
            beside = rows_of(self.side, *span), rows_of(self.sizes, *span)
            tasks.append(dask.delayed(_run_task)(shared, range(*span), *beside, *group))
        return edges, tasks

    def _merged[Summary](
        self,
        label: str,
        work: Callable[[_Blocks], Summary],
        merge: Callable[[Summary, Summary], Summary],
        width: int,
    ) -> Summary:
        self.run.begin(label)
        parts = self._tasks(work, width)[1]
        while len(parts) > _MOST_SUMMARIES:
            groups = batched(parts, _FAN_IN, strict=False)
            parts = [dask.delayed(_merge_all)(merge, *group) for group in groups]
        # The copy is aligned and writable, which what comes off the network is not.
        return deepcopy(reduce(merge, self._results(parts)))

    def summarise[Summary](
        self,
        label: str,
        step: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        width: int = 1,
    ) -> Summary:
        def work(blocks: _Blocks) -> Summary:
            return reduce(merge, (on_block(step, block, start) for start, block in blocks))

        return self._merged(label, work, merge, width)

    def accumulate(
        self, label: str, shape: tuple[int, ...], add: Callable[[Block, Floats], None]
    ) -> Floats:
        def work(blocks: _Blocks) -> Floats:
            total = aligned_zeros(*shape)
            for start, block in blocks:
                on_block(lambda block: add(block, total), block, start)
            return total

        return self._merged(label, work, np.add, 1)

    def apply(self, steps: Mapping[str, Step], n_sets: int, sink: Sink) -> Floats | None:
        client, store = _client(), sink.store
        if store and client and not all(client.run(store.is_writable).values()):
            store = None

        def work(blocks: _Blocks) -> tuple[dict[str, ScoreArray], Floats | None]:
            layers = {name: np.empty((len(blocks.cells), n_sets), np.float32) for name in steps}
            sums = None
            for start, block in blocks:
                at = start - blocks.cells.start
                own = {name: layer[at : at + len(block)] for name, layer in layers.items()}
                sums = add_sums(sums, on_block(partial(fill, steps, layers=own), block, start))
            if store:
                store.write(blocks.cells.start, layers)
            return {} if store else layers, sums

        self.run.begin("scoring")
        edges, tasks = self._tasks(work, n_sets * len(steps), even=store is not None)
        if store:
            store.create(edges[1])
        total = None
        for start, (layers, sums) in zip(edges[:-1], self._results(tasks), strict=True):
            if layers:
                sink.write(start, layers)
            total = add_sums(total, sums)
        return total

    def _results(self, tasks: list[Any]) -> Iterator[Any]:
        self.run.report(0.0)
        for done, result in enumerate(_in_order(tasks), 1):
            yield result
            self.run.report(done / len(tasks))


def _in_order(tasks: list[Any]) -> Iterator[Any]:
    """The tasks' results. Only a few for each thread are started ahead, to bound the memory."""
    client = _client()
    if client is None:
        for group in batched(tasks, 2 * thread_count(None), strict=False):
            yield from dask.compute(*group)
        return
    window = 4 * max(sum(client.nthreads().values()), 1)
    pending: deque[Any] = deque()
    try:
        for group in batched(tasks, window, strict=False):
            pending.extend(client.compute(list(group)))
            while len(pending) > window // 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if pending:
            client.cancel(list(pending))

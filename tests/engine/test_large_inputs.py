"""Compressed files are unpacked once, and Dask's workers write their own scores."""

import errno
from itertools import combinations_with_replacement

import anndata
import dask.array
import h5py
import numpy as np
import pytest
from scipy import sparse

import gsakit as gk
from cell_data import COUNTS, SETS, as_anndata, assert_close
from gsakit._engine import outputs, sources
from gsakit._engine.lazy_files import LazyFile
from gsakit._io import gzip_chunks
from gsakit._io.score_stores import ScoreStore
from gsakit._io.spilled import Spilled, has_room

LAYOUTS = pytest.mark.parametrize("layout", [sparse.csr_matrix, np.asarray])


@pytest.fixture
def unpacked(monkeypatch):
    """How many values of each compressed dataset are read."""
    counts = {}

    def count_reads(kind):
        read = kind.__getitem__

        def counting(array, *args, **keywords):
            values, name = read(array, *args, **keywords), getattr(array, "dataset", array).name
            counts[name] = counts.get(name, 0) + np.size(values)
            return values

        monkeypatch.setattr(kind, "__getitem__", counting)

    count_reads(h5py.Dataset)
    count_reads(gzip_chunks._Inflating)
    monkeypatch.setattr(sources, "has_room", lambda size: True)
    return counts


def packed(folder, layout):
    as_anndata(COUNTS, layout).write_h5ad(folder / "packed.h5ad", compression="gzip")
    return folder / "packed.h5ad"


def vam(data, **options):
    return gk.score.vam(data, SETS, pvalues=True, chunk_size=16, **options)


@LAYOUTS
def test_a_compressed_file_is_unpacked_once_for_all_passes(tmp_path, layout, unpacked):
    assert vam(packed(tmp_path, layout)).scores.equals(vam(as_anndata(COUNTS, layout)).scores)
    if layout is np.asarray:
        assert unpacked["/X"] == COUNTS.size
    else:
        assert unpacked["/X/data"] == unpacked["/X/indices"] == np.count_nonzero(COUNTS)


@LAYOUTS
def test_a_compressed_zarr_gives_the_same_bits(tmp_path, layout, unpacked):
    cells = as_anndata(COUNTS, layout)
    cells.write_zarr(tmp_path / "cells.zarr")
    assert vam(tmp_path / "cells.zarr").scores.equals(vam(cells).scores)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i8", "u2"])
@pytest.mark.parametrize("filters", [{}, {"shuffle": True}, {"fletcher32": True}])
def test_any_span_of_a_gzipped_vector_is_what_hdf5_reads(tmp_path, dtype, filters):
    with h5py.File(tmp_path / "vector.h5", "w") as file:
        stored = file.create_dataset(
            "x", (100,), dtype, chunks=(16,), compression="gzip", fillvalue=7, **filters
        )
        stored[:48], stored[64:] = np.arange(48), np.arange(36)  # One chunk is never written.
        if not filters:
            stored.id.write_direct_chunk((32,), np.arange(16, dtype=dtype).tobytes(), filter_mask=1)
        quick = gzip_chunks.on_threads(stored, 2)
        assert (quick is stored) == bool(filters)
        for span in combinations_with_replacement([0, 5, 16, 32, 40, 50, 64, 99, 100, 120], 2):
            np.testing.assert_array_equal(quick[slice(*span)], stored[slice(*span)])


@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: x[:-1] + bytes([x[-1] ^ 1])])
def test_a_damaged_gzipped_chunk_is_refused(tmp_path, damage):
    path = packed(tmp_path, sparse.csr_matrix)
    with h5py.File(path, "r+") as file:
        values = file["X/data"].id
        values.write_direct_chunk((0,), damage(values.read_direct_chunk((0,))[1]))
    with pytest.raises(gk.InputError, match="Check that the file is whole"):
        vam(path)


def test_a_single_pass_copies_nothing(tmp_path, unpacked, monkeypatch):
    monkeypatch.delattr(Spilled, "append")
    result = gk.score.aucell(packed(tmp_path, sparse.csr_matrix), SETS, chunk_size=16)
    assert_close(result.scores, gk.score.aucell(COUNTS, SETS).scores)


@LAYOUTS
def test_a_temporary_disk_that_fills_changes_no_score(tmp_path, layout, unpacked, monkeypatch):
    append = Spilled.append

    def fill_up(self, rows):
        if self.shape[0]:
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(self, rows)

    monkeypatch.setattr(Spilled, "append", fill_up)
    assert vam(packed(tmp_path, layout)).scores.equals(vam(as_anndata(COUNTS, layout)).scores)


def test_no_copy_takes_the_whole_disk():
    assert not has_room(2**62)


@pytest.mark.parametrize("heights", [20, (7, 60, 3, 80), (10, 10, 130)])
def test_workers_write_the_zarr(dask_client, tmp_path, monkeypatch, heights):
    monkeypatch.delattr(outputs._ToFile, "write")
    blocks = dask.array.from_array(COUNTS.to_numpy(), chunks=(heights, -1))
    with dask_client.as_current():
        gk.score.vam(blocks, SETS, genes=COUNTS.columns, pvalues=True, out=tmp_path / "s.zarr")
    saved, expected = gk.read_scores(tmp_path / "s.zarr"), vam(COUNTS)
    np.testing.assert_allclose(saved.scores, expected.scores, atol=1e-6)
    np.testing.assert_allclose(saved.padj, expected.padj, rtol=2e-3)
    assert list(tmp_path.iterdir()) == [tmp_path / "s.zarr"]


def test_short_chunks_of_a_file_share_a_task(dask_client, tmp_path):
    cells = as_anndata(COUNTS, sparse.csr_matrix)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    with h5py.File(tmp_path / "cells.h5ad") as file:
        cells.X = anndata.experimental.read_elem_lazy(file["X"], chunks=(10, -1))
    with dask_client.as_current():
        result = gk.score.reset(cells, SETS, chunk_size=50, out=tmp_path / "s.zarr")
    assert_close(result.scores, gk.score.reset(COUNTS, SETS).scores)
    assert len(list((tmp_path / "s.zarr/X/c").iterdir())) == 3


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
def test_workers_read_the_file_only_for_a_lazy_matrix_that_is_unchanged(tmp_path, name):
    cells, path = as_anndata(COUNTS, sparse.csr_matrix), tmp_path / name
    (cells.write_zarr if name.endswith("zarr") else cells.write_h5ad)(path)
    lazy = anndata.experimental.read_lazy(path).X
    assert LazyFile.behind(lazy).n_stored == cells.X.nnz
    for change in (lambda x: x, lambda x: x[20:90], lambda x: x * 2):
        options = {"genes": COUNTS.columns, "normalize": False, "chunk_size": 40}
        assert_close(
            gk.score.mean(change(lazy), SETS, **options).scores,
            gk.score.mean(change(cells.X), SETS, **options).scores,
        )


def test_the_client_writes_where_workers_cannot(dask_client, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_client, "run", lambda check: {"worker": False})
    monkeypatch.delattr(ScoreStore, "create")
    blocks = dask.array.from_array(COUNTS.to_numpy(), chunks=(40, -1))
    with dask_client.as_current():
        result = gk.score.mean(blocks, SETS, genes=COUNTS.columns, out=tmp_path / "s.zarr")
    np.testing.assert_allclose(result.scores, gk.score.mean(COUNTS, SETS).scores, atol=1e-6)


def test_a_failure_on_a_worker_leaves_the_earlier_zarr(dask_client, tmp_path):
    out = tmp_path / "s.zarr"
    earlier = gk.score.aucell(COUNTS, SETS, out=out).scores
    values = COUNTS.to_numpy(float, copy=True)
    values[140, 6] = np.nan
    blocks = dask.array.from_array(values, chunks=(20, -1))
    with dask_client.as_current(), pytest.raises(gk.InputError, match="G007"):
        gk.score.aucell(blocks, SETS, genes=COUNTS.columns, out=out)
    assert gk.read_scores(out).scores.equals(earlier)
    assert list(tmp_path.iterdir()) == [out]


def test_a_block_that_never_arrives_fails_the_run(tmp_path, monkeypatch):
    write = ScoreStore.write
    monkeypatch.setattr(ScoreStore, "write", lambda *args: args[1] == 40 or write(*args))
    blocks = dask.array.from_array(COUNTS.to_numpy(), chunks=(40, -1))
    with pytest.raises(gk.InputError, match="lost chunks"):
        gk.score.mean(blocks, SETS, genes=COUNTS.columns, out=tmp_path / "s.zarr")
    assert list(tmp_path.iterdir()) == []

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsakit as gk
from gsakit._io import rows as _rows
from gsakit._io.numbers import parse_numbers
from gsakit._io.rows import split_rows
from gsakit._io.tables import read_columns
from gsakit._io.text import read_bytes
from support import saved

CELL = st.text('a1é ,;\t"\r\n#', max_size=5)


@given(
    rows=st.lists(st.lists(CELL, min_size=1, max_size=4), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
    block=st.sampled_from([3, 1000]),
)
def test_ragged_rows_come_back_as_the_csv_module_wrote_them(rows, delimiter, block):
    rows = [["x" + row[0], *row[1:]] for row in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_rows, "_BLOCK_BYTES", block)
        found = split_rows(text.getvalue().encode(), delimiter).without_blanks()
    assert [found.row(position) for position in range(len(found))] == rows


@given(text=st.text('a1é ,"\r\n', max_size=40), block=st.sampled_from([0, 3, 1000]))
def test_any_text_splits_as_the_csv_module_splits_it(text, block):
    text = text.replace(" ", "b") if '"' in text else text  # It keeps spaces before a quote.
    *rows, last = filter(None, csv.reader(io.StringIO(text + "\nend", newline="")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_rows, "_BLOCK_BYTES", block)
        found = split_rows(text.encode(), ",")
    if last == ["end"]:
        assert [found.row(position) for position in range(len(found))] == rows
    else:
        assert found is None


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_cells_that_straddle_the_splitters_window_are_whole(end):
    for length in range(2**14 - 12, 2**14 + 3):
        rows = [["a" * length, 'b,"\n', ""], ["c" * (2**14 - 9)]]
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        found = split_rows((text.getvalue().rstrip() + end).encode(), ",")
        assert [found.row(position) for position in range(len(found))] == rows


@given(st.lists(st.from_regex(r"-?[0-9]{0,9}\.?[0-9]{1,9}(e-?[0-9])?", fullmatch=True), min_size=1))
def test_numbers_are_those_that_python_reads(cells):
    cells = ["0.12345", *cells, "NA", " 2.5 "]
    ((_, values),) = parse_numbers(split_rows("\n".join(cells).encode(), ","), np.r_[0], ",", "a")
    expected = [float(cell.replace("NA", "nan")) for cell in cells]
    np.testing.assert_array_equal(values[:, 0], expected)


def test_runs_of_spaces_are_one_delimiter():
    found = split_rows(b'  a   "" "b c"  \n \nd', " ")
    assert [found.row(position) for position in range(len(found))] == [["a", "", "b c"], ["d"]]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("name", ["a\rb", "a\r", "a\r\nb", "a\n\nb", "a\tb", '"a", "b"'])
def test_awkward_names_read_back(tmp_path, name, delimiter):
    rows = [["cell", name, "plain"], [name, 1.5, 2], ["other", 3, 4]]
    with (tmp_path / "a.txt").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    table = read_columns(tmp_path / "a.txt")
    assert [table.columns.tolist(), *table.to_numpy().tolist()] == rows


@pytest.mark.parametrize("shape", [(30_000, 6), (6, 30_000)])
@pytest.mark.parametrize(("delimiter", "decimal"), ["\t.", ";,"])
def test_a_table_of_several_blocks_keeps_each_columns_type(tmp_path, shape, delimiter, decimal):
    values = np.random.default_rng(0).integers(0, 9999, shape).astype(object)
    values[-1, 1], values[-1, 2], values[-1, 3] = f"0{decimal}5", "NA", "word"
    lines = [["gene", *(f"s{i}" for i in range(shape[1]))]]
    lines += [[f"G{i}", *map(str, row)] for i, row in enumerate(values)]
    table = read_columns(saved(tmp_path, "a.txt", "\n".join(map(delimiter.join, lines))))
    assert "".join(kind.kind for kind in table.dtypes[1:7]) == "iffOii"
    np.testing.assert_array_equal(table.iloc[-1, 2:4].astype(float), [0.5, np.nan])
    np.testing.assert_array_equal(table.iloc[:, 5:], values[:, 4:].astype(int))


@pytest.mark.parametrize("line", [b"\n", b"\r\n", b" \n", b",,\n"])
def test_blank_lines_are_dropped_as_they_are_unpacked(tmp_path, line):
    data = b"gene,t\nA,1\n" + line * 2**20 + b"B,2\n"
    path = saved(tmp_path, "a.csv.gz", gzip.compress(data))
    assert len(read_bytes(path)) < 50
    assert read_columns(path).to_dict("list") == {"gene": ["A", "B"], "t": [1, 2]}


def test_files_of_next_to_nothing_are_refused(tmp_path):
    with pytest.raises(gk.InputError, match="over 500 times its size"):
        read_columns(saved(tmp_path, "a.gz", gzip.compress(b"#\n" * 2**19) * 4))
    header = ",".join(f"s{i}" for i in range(5000))
    text = f"gene,{header}\n" + f"A{',1' * 5000}\n" * 6 + "B,1\n" * 5000
    with pytest.raises(gk.InputError, match="fields on average"):
        read_columns(saved(tmp_path, "a.csv", text))


def test_an_open_quote_does_not_swallow_rows(tmp_path):
    with pytest.raises(gk.InputError, match="never closed"):
        read_columns(saved(tmp_path, "a.csv", 'gene,t,note\nA,1,"big\nB,2,x\nC,3,x\n'))


def test_a_long_preamble(tmp_path):
    table = read_columns(saved(tmp_path, "a.tsv", "# a, b\n" * 200 + "gene\tt\nA\t1\n"))
    assert table.to_dict("list") == {"gene": ["A"], "t": [1]}


def test_a_last_row_named_total_stays_unless_it_is_the_sum(tmp_path):
    text = "sample,a,b\nNuclear,1,2\nCytosolic,3,4\nTotal,{},{}\n"
    assert len(read_columns(saved(tmp_path, "a.csv", text.format(2, 9)))) == 3
    with pytest.warns(gk.InputWarning, match="taken for totals"):
        table = read_columns(saved(tmp_path, "a.csv", text.format(4, 6)))
    pd.testing.assert_series_equal(table["a"], pd.Series([1, 3], name="a"))

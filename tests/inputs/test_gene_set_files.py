import json
import pickle
from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsakit as gk
from gsakit._inputs.gene_sets import as_gene_sets
from gsakit._io.table_writing import write_table
from support import real_sets, saved, shared

SETS = {"one / 1": ("7157", "NA", "nan"), "two": ("B",)}
FILES = {
    "a.gmt": "one / 1\thttp://x\tNA\t7157\tnan\tNA\t\t\r\n\r\ntwo\t\tB \r\n",
    "excel.gmt.txt": '\ufeff"one / 1"\tna\t"NA"\t7157\tnan\n# a remark\ntwo\t"odd\tB\t\t\n\t\t\t\n',
    "enrichr.gmt": "one / 1\t\tNA,1.0\t7157,1.0\tnan,1.0\ntwo\t\tB,1.0",
    "a.gmx": "one / 1\ttwo\t\nna\tna\nNA\tB\n7157\nnan\t\n",
    "bare.gmx": "one / 1\ttwo\n\t\nNA\tB\n7157\nnan\t\n",
    "plain.json": json.dumps({"one / 1": [7157, "NA", "nan"], "two": ["B"]}),
    "msigdb.json": json.dumps({name: {"pmid": "", "geneSymbols": g} for name, g in SETS.items()}),
    "decoupler.csv": "source,target\none / 1,NA\ntwo,B\none / 1,7157\none / 1,nan\n",
    "msigdbr.tsv": "gs_cat\tgs_name\tentrez_gene\tgene_symbol\n"
    + "".join(f"H\t{name}\t1\t{gene}\n" for name in SETS for gene in SETS[name]),
}
SIGNED = gk.GeneSets({"a": {"X": 2, "Y": -1, "Z": 0}, "b": {"X": -3}, "none": {}})


def read(folder, name, text):
    return gk.read_gene_sets(saved(folder, name, text))


@pytest.mark.parametrize("name", FILES)
def test_formats(tmp_path, name):
    sets = read(tmp_path, name, FILES[name])
    assert list(sets.items()) == list(SETS.items())
    assert sets.source == name


def test_grp_is_one_set_named_by_its_file(tmp_path):
    assert dict(read(tmp_path, "up.grp", "# ours\nB\n\nA\n")) == {"up": ("A", "B")}


def test_an_empty_set_is_kept(tmp_path):
    assert dict(read(tmp_path, "a.gmt", "a\tna\nb\tna\tX\n")) == {"a": (), "b": ("X",)}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.gmt", "a\t\tX\na\t\tY\n", "share a name: 'a'"),
        ("a.json", '{"a": ["X"], "a": ["Y"]}', "share a name: 'a'"),
        ("a.json", '["X"]', "must map each set's name"),
        ("a.json", "[" * 100_000, "as JSON"),
        ("a.gmt", "a,na,X,Y\n", "tabs between"),
        ("a.gmx", "a;b\nna;na\nX;Y\nZ;\n", "tabs between"),
        ("a.gmt", "\tna\tX\n", "has no name"),
        ("a.csv", "from,to\na,X\n", "needs the columns source and target"),
        ("a.csv", "source,target\na,X\n,Y\n", "names no set for 'Y'"),
        ("a.csv", "source,target,weight\na,X,high\n", "not a finite number"),
    ],
)
def test_refusals(tmp_path, name, text, cause):
    with pytest.raises(gk.InputError, match=cause):
        read(tmp_path, name, text)


def test_what_a_method_takes():
    assert as_gene_sets(SIGNED) is SIGNED
    assert as_gene_sets(SIGNED.to_frame()) == SIGNED
    assert pickle.loads(pickle.dumps(SIGNED)) == SIGNED
    assert as_gene_sets(dict(SIGNED)) != SIGNED
    numbers = pd.DataFrame({"source": pd.Categorical([2, 1]), "target": [7157.0, 4193.0]})
    assert dict(as_gene_sets(numbers)) == {"2": ("7157",), "1": ("4193",)}
    with pytest.raises(gk.InputError, match="not set"):
        as_gene_sets({"TP53"})
    with pytest.raises(gk.InputError, match="list of genes, give it a name"):
        as_gene_sets(["TP53", "MDM2"])


NAME = st.text('AB1 "/#é<', min_size=1, max_size=5).map(str.strip).filter(bool)


@pytest.mark.filterwarnings("ignore::gsakit.InputWarning")
@given(
    st.dictionaries(NAME, st.lists(NAME, max_size=5), min_size=1).filter(lambda s: any(s.values()))
)
def test_any_collection_reads_back(tmp_path_factory, listed):
    folder = tmp_path_factory.getbasetemp()
    sets = gk.GeneSets(listed)
    expected = [(name, tuple(sorted(set(genes)))) for name, genes in listed.items()]
    for name in ("written.gmt", "written.gmt.gz"):
        sets.write_gmt(folder / name)
        assert list(gk.read_gene_sets(folder / name).items()) == expected
    assert list(read(folder, "a.json", json.dumps(listed)).items()) == expected
    assert list(as_gene_sets(sets.to_frame()).items()) == expected
    rows = zip_longest(*([name, "na", *genes] for name, genes in listed.items()), fillvalue="")
    quoted = ("\t".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows)
    assert list(read(folder, "a.gmx", "\n".join(quoted)).items()) == expected


def test_weights_need_a_table(tmp_path):
    with pytest.raises(gk.InputError, match="no place for weights"):
        SIGNED.write_gmt(tmp_path / "a.gmt")
    with pytest.raises(gk.InputError, match="cannot hold the name"):
        gk.GeneSets({"a\tb": ["X"]}).write_gmt(tmp_path / "a.gmt")
    write_table(SIGNED.to_frame(), tmp_path / "a.csv")
    assert gk.read_gene_sets(tmp_path / "a.csv") == SIGNED


def test_filter():
    assert SIGNED.filter(["b", "a"]).sizes.to_dict() == {"a": 3, "b": 1}
    assert SIGNED.filter(min_size=1, max_size=2) == gk.GeneSets({"b": {"X": -3}})
    assert list(SIGNED.filter(pattern="^N")) == ["none"]
    assert len(SIGNED.filter(pattern="absent")) == 0
    with pytest.raises(gk.InputError, match="no set 'c'"):
        SIGNED.filter("c")
    with pytest.raises(gk.InputError, match="not a regular expression"):
        SIGNED.filter(pattern="(")


def test_combine():
    assert SIGNED.filter("b") | {"c": ["W"]} == gk.GeneSets({"b": {"X": -3}, "c": {"W": 1}})
    with pytest.raises(gk.InputError, match="share a name: 'a'"):
        SIGNED.combine({"a": ["W"]})


def test_split_signs():
    halves = SIGNED.split_signs()
    assert dict(halves) == {"a_up": ("X",), "a_down": ("Y",), "b_down": ("X",), "none_up": ()}
    assert halves.weights is None


def test_rename_genes():
    sets = gk.GeneSets({"a": {"ENSG1.4": 1, "ENSG2": 2, "ENSG3": 5}})
    id_map = pd.DataFrame({"from": ["ENSG1", "ENSG1", "ENSG1", "ENSG2"], "to": [7.0, 7, 8, 7]})
    with pytest.warns(gk.InputWarning, match="1 of 3 genes are not in the map"):
        assert sets.rename_genes(id_map) == gk.GeneSets({"a": {"7": 1.5, "8": 1, "ENSG3": 5}})
    with pytest.warns(gk.InputWarning, match="dropped"):
        assert sets.rename_genes({"ENSG2": ["B", "C"]}, unmapped="drop")["a"] == ("B", "C")
    with pytest.raises(gk.InputError, match="renames none"):
        sets.rename_genes(id_map, old="to", new="from")
    with pytest.raises(gk.InputError, match="old= and new="):
        sets.rename_genes(id_map.assign(other=1))


@pytest.mark.parametrize(
    ("name", "n_sets"),
    [
        ("c2.cp.reactome.v5.0.symbols.gmt", 674),
        ("c5.cc.v5.0.entrez.gmt", 233),
        ("enrichr.KEGG_2016.gmt", 293),
        ("mouse.reactome.gmt", 1457),
        ("randomSets.gmx", 11),
        ("lm_epsilon_n978.grp", 1),
        ("collectri.csv", 1186),
        ("progeny_human_top100.tsv", 14),
    ],
)
def test_real_collections(name, n_sets):
    assert len(real_sets(name)) == n_sets


@pytest.mark.filterwarnings("ignore::gsakit.InputWarning")
def test_a_real_id_map():
    kegg = real_sets("kegg_entrez.gmt")
    id_map = shared("data/bulk/human_ensembl_entrez_symbol.tsv.gz")
    renamed = kegg.rename_genes(id_map, old="entrez", new="symbol")
    assert {"GAPDH", "PKM", "HK1"} <= set(renamed["hsa00010_Glycolysis_/_Gluconeogenesis"])


@pytest.mark.parametrize("layout", ["{},,,", "{};", '"{}"', '"{}",'])
def test_gmt_that_a_spreadsheet_saved_as_csv(tmp_path, layout):
    lines = ["a\tna\tARG5,6\tMYC", "b\tna\tAR\tTP53"]
    (tmp_path / "a.gmt").write_text("\n".join(map(layout.format, lines)))
    assert gk.read_gene_sets(tmp_path / "a.gmt") == {"a": ("ARG5,6", "MYC"), "b": ("AR", "TP53")}


@pytest.mark.parametrize("genes", ["AR\tMYC,checked", "AR,MYC,TP53"])
def test_gmt_with_commas_between_fields_is_refused(tmp_path, genes):
    (tmp_path / "a.gmt").write_text(f"a\tna\t{genes}\nb\tna\t{genes}\n")
    with pytest.raises(gk.InputError, match="tabs between"):
        gk.read_gene_sets(tmp_path / "a.gmt")


def test_a_series_holds_weights_or_entrez_ids():
    signs, entrez = {"AR": 1, "MYC": -1}, {"AR": 367, "MYC": 4609}
    assert gk.GeneSets({"a": pd.Series(signs)}) == gk.GeneSets({"a": signs})
    assert gk.GeneSets({"a": pd.Series(entrez)}) == {"a": ("367", "4609")}


@given(st.lists(st.lists(st.text("ab\0é😀", min_size=1, max_size=11)), max_size=4))
def test_a_sets_genes_are_distinct_and_in_pythons_order(lists):
    sets = gk.GeneSets(dict(enumerate(lists)))
    assert list(sets.values()) == [tuple(sorted(set(genes))) for genes in lists]


def test_members_listed_in_any_order_keep_their_sets_and_weights():
    random = np.random.default_rng(0)
    owners, numbers = random.integers(3, size=20_000), random.integers(9000, size=20_000)
    genes, weights = [f"G{number}" for number in numbers], numbers + owners / 4
    found = gk.GeneSets.from_members("abc", owners, genes, weights).to_frame()
    expected = sorted(set(zip(np.array(list("abc"))[owners], genes, weights, strict=True)))
    assert list(found.itertuples(index=False, name=None)) == expected


@pytest.mark.parametrize("kind", [list, pd.Categorical])
def test_a_missing_gene_is_left_out_with_its_weight(kind):
    sets = gk.GeneSets.from_members("ab", np.array([0, 0, 1]), kind(["X", None, "Y"]), [1, 2, 3])
    assert sets == gk.GeneSets({"a": {"X": 1}, "b": {"Y": 3}})

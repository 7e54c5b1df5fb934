import gzip
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import VILLAGE, osm_xml, write

from waygraph import InputError
from waygraph.exporting import path_table, write_table
from waygraph.loaders.networks import read_network
from waygraph.loaders.paths import read_paths
from waygraph.model.paths import Paths

CLEAN = [[1, 2, 3], [3, 4]]


def read(folder, name, text, *arguments, **options):
    return read_paths([write(folder, name, text)], *arguments, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ngram", "1,2,3\n3,4\n"),
        ("a.txt", "# routes\r\n1 2  3\r\n\r\n3 4"),
        ("a.ngram", '\ufeff"1";"2";"3"\n3; 4;\n;;\n'),
        ("a.ngram.gz", gzip.compress(b"1\t2\t3\r3\t4\r")),
        ("a.csv", "id,nodes\nx,1 2 3\ny,3 4\n"),
        ("a.CSV", "Routes of May\n\nID; Nodes \nx;1,2,3\n;\ny;3,4\n"),
        ("a.csv", 'path\n"[1, 2, 3]"\n"[3, 4]"\n'),
        ("a.csv", "nodes\n1 -> 2 -> 3\n3 -> 4\n"),
        ("a.csv", "path_id,step,node\nx,2,3\ny,0,3\nx,0,1\ny,1,4\nx,1,2\n"),
        ("a.tsv", "Trip ID\tNode\nx\t1.0\nx\t2.0\nx\t3.0\ny\t3.0\ny\t4.0\n"),
        (
            "a.csv",
            "id,time,node\nx,2020-01-01 10:02,3\nx,2020-01-01 9:59,1\nx,2020-01-01 10:00,2\ny,2020-01-01 8:00,3\ny,2020-01-01 8:00,4\n",
        ),
    ],
)
def test_layouts_give_the_same_paths(tmp_path, name, text):
    paths, ledger = read(tmp_path, name, text)
    assert paths.sequences() == CLEAN
    assert (ledger.read, ledger.stored) == (2, 2)


def test_parquet_folders_and_zips(tmp_path):
    pd.DataFrame({"nodes": CLEAN, "Age": [30, None], "mode": ["Car", "walk"]}, index=[7, 9]).to_parquet(
        tmp_path / "a.parquet"
    )
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("more/b.ngram", "4,1\n")
        archive.writestr("__MACOSX/more/._b.ngram", b"\0\xff")
    paths, _ = read_paths([tmp_path])
    assert paths.sequences() == [*CLEAN, [4, 1]]
    assert paths.table.to_csv(index=False).split() == ["id,age,mode", "1,30,car", "2,,walk", "3,,"]


@pytest.mark.parametrize(
    ("line", "ids"),
    [
        ("9223372036854775807,-9007199254740993", [2**63 - 1, -(2**53) - 1]),
        ("9223372036854775808,1", ["9223372036854775808", "1"]),
        ("007,7", ["007", "7"]),
        ("5379.10,5379.1", ["5379.10", "5379.1"]),
        ('NA,None,"Paris, Texas"', ["NA", "None", "Paris, Texas"]),
    ],
)
def test_ids_lose_nothing(tmp_path, line, ids):
    assert read(tmp_path, "a.ngram", line)[0].sequences() == [ids]


@pytest.mark.parametrize(
    ("name", "text", "options", "weights", "survey"),
    [
        ("a.ngram", "a,b,3\nb,c,1\n", {}, [3, 1], False),
        ("a.ngram", "1,2,3.0\n2,3,1.0\n", {}, [3, 1], False),
        ("a.ngram", "1,2,3\n2,3,1\n", {"weighted": True}, [3, 1], False),
        ("a.csv", "nodes;weight\na b;1,5\nb c;2\n", {}, [1.5, 2], True),
        ("a.csv", 'nodes,weight\na b,"1,846"\nb c,"1,151.5"\n', {}, [1846, 1151.5], True),
        ("a.csv", "nodes;weight\na b;1.846\nb c;405,5\n", {}, [1846, 405.5], True),
        ("a.csv", "nodes,survey_weight\na b,3\nb c,2\n", {}, [3, 2], True),
        ("a.csv", "nodes,weight\na b,1.5\nb c,2\n", {"weights": "copies"}, [1.5, 2], False),
    ],
)
def test_weights(tmp_path, name, text, options, weights, survey):
    paths, _ = read(tmp_path, name, text, **options)
    assert (paths.weights.tolist(), paths.survey, paths.sizes.tolist()) == (weights, survey, [2, 2])


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "id,nodes,age\n"), ("a.csv", "id,step,node\n"), ("a.ngram", "")]
)
def test_a_file_with_no_paths(tmp_path, name, text):
    paths, ledger = read(tmp_path, name, text)
    assert (len(paths), ledger.why_empty()) == (0, "there are no paths")


def test_bad_rows_are_counted_and_placed(tmp_path):
    text = "id,nodes,weight\n1,a|b,2\n\n2,,1\n3,a||b,1\n4,a|b,-1\n5,a|b,many\n6,a|b,1,7\n"
    paths, ledger = read(tmp_path, "a.csv", text)
    assert paths.table["id"].tolist() == ["1"]
    assert ledger.read == 6
    assert {reason: [text[-5:] for text in places] for reason, places in ledger.examples.items()} == {
        "no nodes": ["row 4"],
        "a node is blank": ["row 5"],
        "the weight is not a number above zero": ["row 6", "row 7"],
        "the row has more or fewer cells than the header": ["row 8"],
    }


def test_steps_off_the_network_are_counted_and_named(tmp_path):
    network, _ = read_network(write(tmp_path, "village.osm", osm_xml(VILLAGE)))
    paths, ledger = read(tmp_path, "a.ngram", "1,3,23,5\n2,3,4\n1,2,4,23\n1,99,3\n", network)
    assert paths.sequences() == [[1, 2, 3, 13, 23, 24, 25, 15, 5], [2, 3, 4]]
    assert ledger.examples["a step is no edge of the network"][0].endswith("a.ngram, row 3: 2 -> 4")
    assert ledger.examples["a node is not in the network"][0].endswith("row 4: 99")
    assert ledger.notes == {"steps that are no edge of the network": 2}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "from,to\n1,2\n", "no column `nodes`.*--lines"),
        ("a.csv", "", "is empty"),
        ("a.csv", 'nodes,weight\na b,"1,234"\n', "decimal comma or a thousands comma"),
        ("a.csv", "id,step,node\nx,1,a\nx,1,b\n", "row 3: 'step' is .* repeated"),
        ("a.csv", "id,node,mode\nx,a,car\nx,b,walk\n", "row 3: 'mode' changes within a path"),
        ("a.csv", "nodes\nMünster Köln\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("a.ngram", 'a,"b\nc,d\n', "a quote is not closed"),
        ("a.ngram.gz", gzip.compress(b"a,b\n" * 99)[:-9], "cut off"),
        ("a.parquet", "PAR1", "not a whole Parquet"),
    ],
)
def test_bad_files_are_named(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)


NAMES = st.text('ab -=+@,;|[>é"', min_size=1, max_size=4).filter(lambda text: text == text.strip(' "'))


@given(
    st.lists(st.lists(NAMES, min_size=1, max_size=4), min_size=1, max_size=4),
    st.sampled_from(["csv", "parquet"]),
)
def test_exports_load_again(tmp_path_factory, sequences, suffix):
    file = tmp_path_factory.mktemp("export") / f"paths.{suffix}"
    write_table(path_table(Paths.from_sequences(sequences)), file)
    assert read_paths([file])[0].sequences() == sequences

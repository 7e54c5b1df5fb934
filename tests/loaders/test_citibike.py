import io
import zipfile
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from support import made_up_trips, serve

from waygraph import InputError
from waygraph.loaders.citibike import download_citibike

NAMES = [
    "2019-citibike-tripdata.zip",
    "202001-citibike-tripdata.zip",
    "JC-201911-citibike-tripdata.csv.zip",
    "JC-201912 citibike-tripdata.csv.zip",
    "JC-202001-citbike-tripdata.csv.zip",
    "JC-202001-x/../../escape.zip",
    "JC-202003-citibike-tripdata.zip",
    "index.html",
]


def zipped(seed):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("trips.csv", made_up_trips(10, seed=seed).to_csv(index=False))
    return packed.getvalue()


@pytest.fixture
def bucket(monkeypatch):
    """A bucket that lists three keys a page. Yields its files, which a test may damage, and the paths asked for."""
    files = {name: zipped(seed) for seed, name in enumerate(NAMES)}
    sizes = {name: len(content) for name, content in files.items()}

    def reply(path):
        url = urlsplit(path)
        if url.path != "/":
            return files.get(unquote(url.path[1:]))
        rest = [name for name in NAMES if name > parse_qs(url.query).get("marker", [""])[0]]
        keys = "".join(
            f"<Contents><Key>{name}</Key><Size>{sizes[name]}</Size></Contents>" for name in rest[:3]
        )
        return f'<ListBucketResult xmlns="urn:s3"><IsTruncated>{str(len(rest) > 3).lower()}</IsTruncated>{keys}</ListBucketResult>'.encode()

    with serve(reply) as (address, asked):
        monkeypatch.setenv("WAYGRAPH_CITIBIKE_URL", address)
        yield files, asked


@pytest.mark.parametrize(
    ("system", "period", "wanted"),
    [("JC", "2019", [2, 3]), ("jc", "201912-202001", [3, 4]), ("NYC", "2019-2020", [0, 1])],
)
def test_irregular_names_are_found_and_fetched_once(bucket, tmp_path, system, period, wanted):
    files, asked = bucket
    for _ in range(2):
        found = download_citibike(system, period, tmp_path)
    assert {file.name: file.read_bytes() for file in found} == {
        NAMES[index]: files[NAMES[index]] for index in wanted
    }
    assert sum(not path.startswith("/?") for path in asked) == len(wanted)


@pytest.mark.parametrize(
    ("system", "period", "cause"),
    [
        ("JC", "2020", "no file for 202002"),
        ("NYC", "201906", "2019 as one file"),
        ("JC", "2012", "It has 201911 to 202003"),
        ("Paris", "2019", "JC or NYC"),
    ],
)
def test_periods_that_cannot_be_had(bucket, tmp_path, system, period, cause):
    with pytest.raises(InputError, match=cause):
        download_citibike(system, period, tmp_path)


def test_a_cut_off_download_is_not_kept(bucket, tmp_path):
    bucket[0][NAMES[2]] = b"PK"
    with pytest.raises(InputError, match="cut off"):
        download_citibike("JC", "201911", tmp_path)
    assert not list(tmp_path.iterdir())


def test_through_the_command_line(bucket, cli, name, monkeypatch, tmp_path):
    cli("db", "start")
    monkeypatch.setenv("WAYGRAPH_CACHE", str(tmp_path))
    assert cli.json("load", "trips", name, "--citibike", "JC", "2019")["count"] == 20
    shown = cli.json("load", "trips", name, "--citibike", "JC", "201912-202001", "--append")
    assert (shown["count"], shown["zone"]) == (30, "America/New_York")
    assert shown["ledger"]["dropped"] == {"already in the data set": 10}

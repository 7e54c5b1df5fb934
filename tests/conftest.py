"""One real Neo4j server, in a temporary home, serves every database test."""

import os
import uuid

import hypothesis
import pytest
from support import DATA, VILLAGE, Cli, osm_xml, write

import waygraph
from waygraph.graph.server import LocalServer

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """Keep every test away from the user's own graph."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            patch.delenv(name)
        patch.setenv("WAYGRAPH_HOME", str(folder))
        patch.setenv("WAYGRAPH_HEAP", "3g")
        yield folder
        LocalServer(folder).stop()


@pytest.fixture(scope="session")
def store(home):
    with waygraph.connect() as opened:
        yield opened


@pytest.fixture(scope="session")
def cli(home):
    return Cli()


@pytest.fixture
def name():
    """A data set name that no other test uses."""
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the real data is not in ../shared/data; it may not be passed on with the project")
    return DATA


@pytest.fixture(scope="session")
def porto(cli, data):
    cli("load", "network", "porto", data / "porto/porto_2022.osm.pbf")
    return "porto"


@pytest.fixture(scope="session")
def jc(cli, data):
    cli("load", "trips", "jc", *sorted(data.glob("citibike-jc/*.zip")), "--tz", "America/New_York")
    return "jc"


@pytest.fixture(scope="session")
def village(cli, tmp_path_factory):
    cli(
        "load",
        "network",
        "village",
        write(tmp_path_factory.mktemp("village"), "village.osm", osm_xml(VILLAGE)),
    )
    return "village"


@pytest.fixture(scope="session")
def demo(cli):
    """What the demo prints. Its data sets stay for the tests that use this."""
    return cli("demo")

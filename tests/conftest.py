"""One real Neo4j server, in a temporary home, serves every database test."""

import os
import shutil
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
        if uri := os.environ.get("WAYGRAPH_TEST_URI"):  # an empty server of the tester's own
            patch.setenv("NEO4J_URI", uri)
            patch.setenv("NEO4J_PASSWORD", os.environ["WAYGRAPH_TEST_PASSWORD"])
        patch.setenv("WAYGRAPH_HOME", str(folder))
        patch.setenv("WAYGRAPH_HEAP", "3g")
        yield folder
        LocalServer(folder).stop()


@pytest.fixture(scope="session")
def store(home):
    with waygraph.connect() as opened:
        yield opened


@pytest.fixture
def local_server(store):
    """The status of the running local server, for tests that are about that one."""
    if "NEO4J_URI" in os.environ:
        pytest.skip("this needs the local server")
    store.read("RETURN 1")
    return waygraph.server_status()


@pytest.fixture(scope="session")
def cli(home):
    return Cli()


@pytest.fixture(scope="module")
def chromium():
    """Headless Chromium. Playwright's event loop ends with the module, as other tests run loops of their own."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            args=["--disable-quic", "--disable-background-networking", "--disable-component-update"],
            chromium_sandbox=hasattr(os, "geteuid") and os.geteuid() != 0,
        )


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

import hashlib

import pytest
from support import serve

from waygraph import ServerError
from waygraph.graph.jars import Jar, fetch_jars, pinned_jars

CONTENT = b"made-up jar" * 1000
JAR = Jar(hashlib.sha256(CONTENT).hexdigest(), len(CONTENT), "org/example/a/1/a-1.jar")


def test_jars_are_fetched_once_and_again_if_damaged(tmp_path, monkeypatch):
    with serve({f"/{JAR.path}": CONTENT}.get) as (address, asked):
        monkeypatch.setenv("WAYGRAPH_MAVEN_URL", address + "/")
        (file,) = fetch_jars([JAR], tmp_path)
        fetch_jars([JAR], tmp_path)
        assert len(asked) == 1
        file.write_bytes(CONTENT[::-1])
        fetch_jars([JAR], tmp_path)
    assert (len(asked), file.read_bytes()) == (2, CONTENT)


@pytest.mark.parametrize(
    ("body", "cause"),
    [(CONTENT[::-1], "altered"), (CONTENT[:99], "cut off"), (None, "HTTP 404")],
    ids=["altered", "cut", "absent"],
)
def test_a_bad_download_is_refused_and_not_kept(tmp_path, monkeypatch, body, cause):
    with serve(lambda _: body) as (address, _):
        monkeypatch.setenv("WAYGRAPH_MAVEN_URL", address.replace("//", "//user:secret@"))
        with pytest.raises(ServerError, match=f"a-1.jar.*{cause}.*WAYGRAPH_MAVEN_URL") as caught:
            fetch_jars([JAR], tmp_path)
    assert "secret" not in str(caught.value)
    assert not list(tmp_path.rglob("*a-1*"))


def test_the_server_and_browser_are_pinned():
    names = {jar.path.rpartition("/")[2] for jar in pinned_jars() if len(bytes.fromhex(jar.sha256)) == 32}
    assert {"neo4j-5.26.30.jar", "neo4j-browser-5.24.0.jar"} <= names

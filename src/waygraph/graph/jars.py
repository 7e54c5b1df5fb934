"""Fetch the jars of Neo4j Community once, checked against pinned SHA-256 sums."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import requests
from filelock import FileLock
from jgo.constants import MAVEN_CENTRAL_URL

from waygraph.model.downloads import cause_of, download, is_whole, patient_session
from waygraph.model.errors import ServerError
from waygraph.model.progress import progress

_CONNECTIONS = 4
_REMEDY = "Run the command again, or set WAYGRAPH_MAVEN_URL to a Maven mirror that you can reach."


class Jar(NamedTuple):
    """One pinned file of the Maven repository."""

    sha256: str
    size: int
    path: str


def pinned_jars() -> list[Jar]:
    """The server's jars, in class-path order."""
    lines = files("waygraph.graph").joinpath("jars.tsv").read_text(encoding="utf-8").splitlines()
    return [Jar(sha256, int(size), path) for sha256, size, path in map(str.split, lines)]


def neo4j_version() -> list[int]:
    """The pinned version of Neo4j."""
    path = next(jar.path for jar in pinned_jars() if jar.path.startswith("org/neo4j/neo4j/"))
    return list(map(int, path.split("/")[-2].split(".")))


def fetch_jars(jars: list[Jar], folder: Path) -> list[Path]:
    """Download each jar that `folder` lacks or holds damaged, and return the paths of all."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        missing = [jar for jar in jars if not is_whole(folder / jar.path, jar.size, jar.sha256)]
        if missing:
            _download_all(missing, folder)
    return [folder / jar.path for jar in jars]


def _download_all(jars: list[Jar], folder: Path) -> None:
    base = (os.environ.get("WAYGRAPH_MAVEN_URL") or MAVEN_CENTRAL_URL).rstrip("/")
    total = sum(jar.size for jar in jars)

    def fetch(jar: Jar) -> None:
        file = folder / jar.path
        try:
            download(session, f"{base}/{jar.path}", file, advance, size=jar.size, sha256=jar.sha256)
        except requests.RequestException as error:
            raise ServerError(f"Could not download {file.name} ({cause_of(error)}). {_REMEDY}") from error

    with (
        patient_session(base) as session,
        progress(f"Fetching Neo4j Community ({total / 1e6:.0f} MB, once)", total, log=True) as advance,
        ThreadPoolExecutor(_CONNECTIONS) as pool,
    ):
        list(pool.map(fetch, jars))

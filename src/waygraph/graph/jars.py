"""Fetch the jars of Neo4j Community once, checked against pinned SHA-256 sums."""

import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import requests
from filelock import FileLock
from jgo.constants import MAVEN_CENTRAL_URL
from requests.adapters import HTTPAdapter, Retry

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


def fetch_jars(jars: list[Jar], folder: Path) -> list[Path]:
    """Download each jar that `folder` lacks or holds damaged, and return the paths of all."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        missing = [jar for jar in jars if not _is_whole(jar, folder / jar.path)]
        if missing:
            _download_all(missing, folder)
    return [folder / jar.path for jar in jars]


def _is_whole(jar: Jar, file: Path) -> bool:
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == jar.sha256


def _download_all(jars: list[Jar], folder: Path) -> None:
    base = (os.environ.get("WAYGRAPH_MAVEN_URL") or MAVEN_CENTRAL_URL).rstrip("/")
    total = sum(jar.size for jar in jars)
    retry = Retry(total=3, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
    with (
        requests.Session() as session,
        progress(f"Fetching Neo4j Community ({total / 1e6:.0f} MB, once)", total, log=True) as advance,
        ThreadPoolExecutor(_CONNECTIONS) as pool,
    ):
        session.mount(base, HTTPAdapter(max_retries=retry))
        list(pool.map(lambda jar: _download(session, base, jar, folder / jar.path, advance), jars))


def _download(
    session: requests.Session, base: str, jar: Jar, file: Path, advance: Callable[[int], None]
) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    part = file.with_suffix(".part")
    try:
        with session.get(f"{base}/{jar.path}", stream=True, timeout=120) as reply, part.open("wb") as out:
            reply.raise_for_status()
            for chunk in reply.iter_content(1 << 18):
                advance(out.write(chunk))
                if out.tell() > jar.size:
                    break
        if not _is_whole(jar, part):
            raise ServerError(f"The download of {file.name} does not have its pinned SHA-256 sum. {_REMEDY}")
        part.replace(file)
    except requests.RequestException as error:
        # The error's own text holds the address, and a mirror's address may hold a password.
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise ServerError(f"Could not download {file.name} ({cause}). {_REMEDY}") from error
    finally:
        part.unlink(missing_ok=True)

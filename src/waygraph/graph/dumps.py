"""Backups of the local server: a zip of Neo4j's own dump and a manifest, which says what it holds."""

import json
import shutil
import subprocess
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from waygraph.graph.jars import neo4j_version
from waygraph.graph.schema import FORMAT
from waygraph.graph.server import LocalServer
from waygraph.model.errors import InputError
from waygraph.model.files import whole_file
from waygraph.model.progress import progress

_MANIFEST, _DUMP = "waygraph.json", "neo4j.dump"


def write_backup(server: LocalServer, file: Path, contents: dict[str, Any]) -> None:
    """Dump the graph of a server that has stopped cleanly."""
    manifest = contents | {"format": FORMAT, "neo4j": neo4j_version()}
    with (
        progress("Writing the backup", log=True) as advance,
        whole_file(file, 0o600) as part,
        zipfile.ZipFile(part, "w") as archive,
    ):
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
        with (
            archive.open(_DUMP, "w", force_zip64=True) as dump,
            server.admin("database", "dump", "neo4j", "--to-stdout", stdout=subprocess.PIPE) as admin,
        ):
            _copy(admin.stdout, dump, advance)


def check_backup(file: Path) -> dict[str, Any]:
    """The manifest of a backup whose every byte is as it was written, and which this version can read."""
    with _opened(file) as archive, progress("Checking the backup"):
        manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST))
        if manifest["format"] > FORMAT or manifest["neo4j"][:2] > neo4j_version()[:2]:
            raise InputError(
                f"{file} is a backup of a later format than this waygraph reads. Upgrade waygraph."
            )
        if archive.testzip() or _DUMP not in archive.namelist():
            raise zipfile.BadZipFile("its dump is not as it was written")
        return manifest


def read_backup(server: LocalServer, file: Path) -> None:
    """Unpack a checked backup beside the graph of a stopped server. One rename then puts it in its place."""
    home = server.folder / "tmp" / "restore"
    shutil.rmtree(home, ignore_errors=True)
    (home / "conf").mkdir(parents=True)
    try:
        if server.data.exists():  # the logins, which a backup does not hold
            shutil.copytree(server.data, home / "data", ignore=shutil.ignore_patterns("neo4j"))
        with (
            zipfile.ZipFile(file) as archive,
            archive.open(_DUMP) as dump,
            progress("Unpacking the backup", archive.getinfo(_DUMP).file_size, log=True) as advance,
            server.admin(
                "database", "load", "neo4j", "--from-stdin", home=home, stdin=subprocess.PIPE
            ) as admin,
            suppress(BrokenPipeError),  # the admin's own failure says more
            admin.stdin,
        ):
            _copy(dump, admin.stdin, advance)
        server.adopt(home / "data")
    finally:
        shutil.rmtree(home, ignore_errors=True)


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    with file.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                yield archive
        except (
            zipfile.BadZipFile,
            LookupError,
            TypeError,
            ValueError,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            raise InputError(
                f"{file} is cut off, damaged or no backup of waygraph's ({error}). Use another copy."
            ) from error


def _copy(source: IO[bytes], target: IO[bytes], advance: Callable[[int], None]) -> None:
    while block := source.read(1 << 20):
        advance(target.write(block))

"""The files behind what a user names: plain, compressed, in folders or in zips."""

import bz2
import gzip
import hashlib
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from waygraph.model.errors import InputError

MAX_UNPACKED_BYTES = 8 << 30
"""The most that one table may unpack to. A month of New York's trips is about 1 GiB."""
MAX_RATIO = 100
"""How many times its size a file may unpack to, past `_ALWAYS_ALLOWED`. Trips and events pack 5 to 20 times."""
_ALWAYS_ALLOWED = 64 << 20

_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    NotImplementedError,
    RuntimeError,
    OSError,
)
_MAX_ZIP_DEPTH = 2


@dataclass(frozen=True)
class Source:
    """One file, perhaps inside a zip. `name` is how messages refer to it."""

    name: str
    _open: Callable[[], IO[bytes]]
    allowance: int = MAX_UNPACKED_BYTES
    """The bytes that it may unpack to, going by the space that it takes on disk."""
    least: int = 0
    """The bytes that it is known to have."""

    @property
    def suffix(self) -> str:
        """The lower-case extension under any compression: `.csv` for `A.CSV.gz`."""
        return plain_suffix(self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes as a stream. Damage that shows while reading becomes an `InputError`."""
        unpack = _UNPACKERS.get(PurePath(self.name).suffix.lower(), nullcontext)
        with _readable(self.name), self._open() as packed, unpack(packed) as stream:
            yield stream

    def blocks(self, size: int) -> Iterator[bytes]:
        """The unpacked bytes, `size` at a time."""
        unpacked = 0
        with self.open() as stream:
            while block := stream.read(size):
                unpacked += len(block)
                self.check_ratio(unpacked)
                yield block

    def read(self) -> bytes:
        """All the unpacked bytes."""
        _check_size(self.name, self.least)
        data = io.BytesIO()
        for block in self.blocks(1 << 24):
            data.write(block)
            _check_size(self.name, data.tell())
        return data.getvalue()

    def check_ratio(self, unpacked: int) -> None:
        """Refuse a small file that would fill the memory."""
        if unpacked > self.allowance:
            raise InputError(
                f"{self.name} unpacks to more than {MAX_RATIO} times its size. If it is genuine, unpack it, "
                "or save it as plain text, and load that."
            )


def plain_suffix(name: str) -> str:
    """The lower-case extension of a file name under any compression."""
    path = PurePath(name.lower())
    return (path.with_suffix("") if path.suffix in _UNPACKERS else path).suffix


def existing_file(path: Path) -> Source:
    """The file at `path`."""
    if not path.exists() or path.is_dir():
        what = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {what}. Check the path.")
    size = path.stat().st_size
    allowance = max(MAX_RATIO * size, _ALWAYS_ALLOWED) if path.is_file() else sys.maxsize
    return Source(str(path), lambda: path.open("rb"), allowance, size)


def find_files(paths: Iterable[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """The named files, and those in the named folders that are zips or have one of `suffixes`."""
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            existing_file(path)
            files.append(path)
            continue
        found = [file for file in sorted(path.rglob("*")) if _wanted(file.relative_to(path), suffixes)]
        if not found:
            raise InputError(f"The folder {path} holds no {', '.join(suffixes)} or .zip file.")
        files += filter(Path.is_file, found)
    if not files:
        raise InputError("Name at least one file.")
    return list({file.resolve(): file for file in files}.values())


def find_sources(paths: Iterable[Path], suffixes: tuple[str, ...]) -> list[Source]:
    """Like `find_files`, with each zip replaced by the files in it that have one of `suffixes`."""
    return [
        source for file in find_files(paths, suffixes) for source in _unzip(existing_file(file), suffixes, 0)
    ]


def describe_file(path: Path) -> dict[str, Any]:
    """What a data set records of a source file. The folder is left out: it may name the user."""
    with path.open("rb") as stream:
        return {
            "file": path.name,
            "bytes": path.stat().st_size,
            "sha256": hashlib.file_digest(stream, "sha256").hexdigest(),
        }


def _wanted(path: PurePath, suffixes: tuple[str, ...]) -> bool:
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
    return not hidden and plain_suffix(path.name) in (*suffixes, ".zip")


def _unzip(source: Source, suffixes: tuple[str, ...], depth: int) -> Iterator[Source]:
    if source.suffix != ".zip":
        yield source
        return
    if depth == _MAX_ZIP_DEPTH:
        raise InputError(f"{source.name} is a zip inside {depth} others. Unpack it first.")
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.infolist() if _wanted(PurePath(member.filename), suffixes)]
    if not members:
        raise InputError(f"{source.name} holds no {', '.join(suffixes)} file.")
    source.check_ratio(sum(member.file_size for member in members))
    packed = sum(member.compress_size for member in members) or 1
    for member in sorted(members, key=lambda member: member.filename):
        share = max(source.allowance * member.compress_size // packed, member.file_size)
        inner = Source(f"{source.name}/{member.filename}", partial(_open_member, source, member), share)
        _check_size(inner.name, member.file_size)
        yield from _unzip(inner, suffixes, depth + 1)


def _open_member(source: Source, member: zipfile.ZipInfo) -> IO[bytes]:
    with source.open() as stream, zipfile.ZipFile(stream) as archive, archive.open(member) as unpacked:
        # Read without a size, a member that understates its own would be unpacked whole first.
        return io.BytesIO(unpacked.read(member.file_size + 1))


def _check_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB. Split it into smaller files."
        )


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}. Check its permissions.") from error
    except _DAMAGE as error:
        raise InputError(f"{name} is cut off or damaged ({error}). Download or save it again.") from error

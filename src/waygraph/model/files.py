"""Write a file whole or not at all."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil


@contextmanager
def whole_file(file: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yield a hidden file to write to, which takes the place of `file` once it is whole and on the disk.

    What a killed process left of an earlier attempt is removed.
    """
    for stale in file.parent.glob(f".*.{glob.escape(file.name)}"):
        pid = stale.name.removeprefix(".part").removesuffix(f".{file.name}")
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            stale.unlink(missing_ok=True)
    part = file.with_name(f".part{os.getpid()}.{file.name}")
    try:
        part.touch(mode)
        yield part
        with part.open("r+b") as written:
            os.fsync(written)
        part.replace(file)
    except OSError as error:
        if error.errno and error.filename in (None, str(part)):
            error.filename = str(file)
        raise
    finally:
        part.unlink(missing_ok=True)

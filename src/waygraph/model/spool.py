"""Values that wait on disk, so that a job holds only one part of its data at a time."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, TypeVar

from waygraph.model.errors import InputError

T = TypeVar("T")
_BYTES_IN_MEMORY = 16 << 20


class Spool(Generic[T]):
    """A list in a temporary file. The file has no name, so even a killed process leaves nothing behind."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []
        weakref.finalize(self, self._file.close)

    def append(self, value: T) -> None:
        """Put a value at the end."""
        self._starts.append(self._file.seek(0, os.SEEK_END))
        try:
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            with suppress(OSError):  # it tries again to write what is left
                self._file.close()
            raise InputError(
                f"The temporary folder {tempfile.gettempdir()} cannot take the data ({error.strerror}). "
                "Free some space, or set TMPDIR to a folder on a larger disk."
            ) from error

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: int) -> T:
        self._file.seek(self._starts[number])
        value: T = pickle.load(self._file)
        return value

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

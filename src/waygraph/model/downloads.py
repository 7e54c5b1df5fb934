"""Fetch a file of known size, and keep it only if it is whole."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

from waygraph.model.files import whole_file


class DamagedDownloadError(requests.RequestException):
    """What arrived is not what was listed."""


def patient_session(base: str) -> requests.Session:
    """A pooled session that asks again when the server at `base` is busy or cannot be reached."""
    session = requests.Session()
    retry = Retry(total=3, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
    session.mount(base, HTTPAdapter(max_retries=retry))
    return session


def is_whole(file: Path, size: int, sha256: str | None = None) -> bool:
    """Whether a file is there with this size and, if one is given, this sum."""
    if not file.is_file() or file.stat().st_size != size:
        return False
    return sha256 is None or hashlib.sha256(file.read_bytes()).hexdigest() == sha256


def download(
    session: requests.Session,
    url: str,
    file: Path,
    advance: Callable[[int], None],
    *,
    size: int,
    sha256: str | None = None,
) -> None:
    """Fetch one file, or raise a `RequestException` and keep nothing."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(file) as part, session.get(url, stream=True, timeout=120) as reply:
        reply.raise_for_status()
        with part.open("wb") as out:
            for chunk in reply.iter_content(1 << 18):
                advance(out.write(chunk))
                if out.tell() > size:
                    break
        if not is_whole(part, size, sha256):
            raise DamagedDownloadError


def cause_of(error: Exception) -> str:
    """Why a request failed. The error's own text holds the address, and that may hold a password."""
    if isinstance(error, DamagedDownloadError | requests.exceptions.ChunkedEncodingError):
        return "it arrived cut off or altered"
    if isinstance(error, requests.HTTPError):
        return f"HTTP {error.response.status_code}"
    return type(error).__name__

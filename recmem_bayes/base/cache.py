"""Stored results. An entry that is missing, damaged or cannot be written is simply computed."""

import hashlib
import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.files import replacing

Entry = dict[str, NDArray]
_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    """Where stored penalties and compiled code live."""
    return Path(os.environ.get("RECMEM_CACHE_DIR") or platformdirs.user_cache_dir("recmem-bayes"))


def digest(*parts: object) -> str:
    """A name for plain values: strings, numbers, and tuples of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def source_digest(folder: Path) -> str:
    """A name for the Python code in and below a folder."""
    return digest(*(path.read_bytes() for path in sorted(folder.rglob("*.py"))))[:16]


def load(path: Path) -> Entry | None:
    """The arrays at a place in the cache folder, if they are there and whole."""
    with suppress(OSError):
        content = path.read_bytes()
        if content[:_CHECKSUM_BYTES] == _checksum(path, content[_CHECKSUM_BYTES:]):
            return dict(np.load(io.BytesIO(content[_CHECKSUM_BYTES:])))
    return None


def save(path: Path, entry: Entry) -> None:
    """Put arrays at a place in the cache folder, if that can be done."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **entry)
    with suppress(OSError, RecmemError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(_checksum(path, buffer.getvalue()) + buffer.getvalue())


def stored(kind: str, key: tuple[object, ...], compute: Callable[[], Entry]) -> Entry:
    """The arrays kept under `key`, which must cover all that they depend on."""
    path = cache_folder() / kind / digest(*key)
    if (entry := load(path)) is None:
        save(path, entry := compute())
    return entry


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()

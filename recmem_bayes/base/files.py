"""Reading a file's text, and writing files that appear whole or not at all."""

import bz2
import gzip
import itertools
import lzma
import os
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from recmem_bayes.base.errors import RecmemError

PathLike = str | os.PathLike[str]

MAX_BYTES = 2 * 10**9
_BLOCK_BYTES = 10**6  # One call of `read` would reserve the whole limit, which a cap on memory may forbid.
_USUAL_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]  # in order of preference
DECOMPRESSORS: dict[str, Callable[[PathLike], BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}


class NotTextError(RecmemError):
    """A file's bytes are not text in the encoding that was tried."""


def read_text(path: PathLike, encoding: str | None = None, limit: int = MAX_BYTES) -> str:
    """The text of a plain or compressed file: in `encoding`, or else in Unicode or Western European.

    Args:
        limit: The most bytes that the text may have.
    """
    content = _read_bytes(path, limit)
    try:
        text = content.decode(encoding) if encoding else _detected(content)
    except LookupError as error:
        raise RecmemError(f"There is no encoding called {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise NotTextError(f"{path} is not text in {encoding}.") from error
    if text is None or "\0" in text:
        raise NotTextError(f"{path} is not text in {encoding or 'Unicode or a Western European encoding'}.")
    return text.removeprefix("\ufeff")


def _detected(content: bytes) -> str | None:
    import charset_normalizer

    found = charset_normalizer.from_bytes(content, cp_isolation=_USUAL_ENCODINGS, threshold=100)
    return str(min(found, key=lambda match: _USUAL_ENCODINGS.index(match.encoding))) if found else None


def _read_bytes(path: PathLike, limit: int) -> bytes:
    decompressor = DECOMPRESSORS.get(Path(path).suffix.lower())
    try:
        with decompressor(path) if decompressor else open(path, "rb") as file:
            blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
            content = b"".join(itertools.islice(blocks, limit // _BLOCK_BYTES + 1))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise RecmemError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if len(content) > limit:
        raise RecmemError(f"{path} holds more than the limit of {limit:,} bytes of text.")
    return content


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which becomes `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{uuid.uuid4().hex}{''.join(target.suffixes[-2:])}")
    try:
        scratch.touch()
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise RecmemError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.exists(scratch):
            scratch.unlink()

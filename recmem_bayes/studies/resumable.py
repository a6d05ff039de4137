"""Long studies in chunks, of which each is kept until the whole is done."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from recmem_bayes.base.cache import Entry, cache_folder, digest, load, save, source_digest
from recmem_bayes.base.parallel import spread, workers
from recmem_bayes.base.progress import progress

_CHUNKS_PER_WORKER = 4


def resumable(
    label: str,
    key: tuple[object, ...],
    count: int,
    prepare: Callable[[int], tuple[Any, ...]],
    work: Callable[..., Entry],
    jobs: int | None,
) -> Iterator[Entry]:
    """`work(*prepare(i))` for each chunk i, in order. `prepare` runs here, a few chunks ahead of the workers.

    A run with the same `key` takes over the chunks that an interrupted one finished.
    """
    folder = cache_folder() / "unfinished" / digest(*key, source_digest(Path(__file__).parents[1]))
    wave = _CHUNKS_PER_WORKER * workers(jobs)
    with progress(label, count) as advance:
        for first in range(0, count, wave):
            done = {index: load(folder / str(index)) for index in range(first, min(first + wave, count))}
            fresh = spread(work, [prepare(index) for index, entry in done.items() if entry is None], jobs)
            for index, entry in done.items():
                if entry is None:
                    save(folder / str(index), entry := next(fresh))
                advance(1)
                yield entry
            next(fresh, None)
    shutil.rmtree(folder, ignore_errors=True)

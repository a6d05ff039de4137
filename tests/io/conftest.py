import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb


@pytest.fixture
def trials():
    """A log of 600 six-point ratings by three people."""
    random = np.random.default_rng(1)
    old = random.random(600) < 0.5
    return pd.DataFrame(
        {
            "id": np.repeat(["007", "7", "Zoë"], 200),
            "stimulus": np.where(old, "old", "new"),
            "rating": np.digitize(random.normal(1.5 * old), [-0.5, 0.2, 0.8, 1.3, 1.9]) + 1,
        }
    )


@pytest.fixture
def expected(trials):
    """The log's counts, with the axes (person, old or new, rating)."""
    counts = np.zeros((3, 2, 6), dtype=int)
    np.add.at(counts, (np.arange(600) // 200, (trials.stimulus == "new") * 1, trials.rating - 1), 1)
    return counts.tolist()


@pytest.fixture(params=["small", "large"])
def read_text(request, tmp_path, monkeypatch):
    """Read a file that has this text, with the parser of small files and with that of large ones."""
    if request.param == "large":
        monkeypatch.setattr("recmem_bayes.io.opening.text._SMALL_FILE", 0)

    def read(text, name="data.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return rb.read(tmp_path / name, **options)

    return read

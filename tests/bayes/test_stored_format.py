from pathlib import Path

import recmem_bayes as rb
from recmem_bayes.bayes.results import serial
from recmem_bayes.core.likelihood import likelihood


def test_the_model_in_a_posterior_of_format_1_still_opens():
    stored = likelihood(*serial.loads((Path(__file__).parent / "model_format_1.json").read_text()))
    design = rb.Design.ratings(3, {"a": 20, "b": 20}, 40)
    fresh = likelihood(rb.get_model("uvsdt: same(sigma); mu[a] >= mu[b]"), design.layout)
    assert (stored.layout, stored.shared, stored.splits) == (fresh.layout, fresh.shared, fresh.splits)

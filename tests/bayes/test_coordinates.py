import numpy as np
import pytest

import recmem_bayes as rb
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.core.design import Layout
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities
from tests.bayes.cases import BLOCKS, CLASSES, DESIGN, DICE, LINE, ODDS

FORMS = [
    *((name, DESIGN.layout) for name in ("2htm_ge", "uvsdt_ge", "uvsdt", "msdt")),
    *((model, Layout.roc(7)) for model in ("2htm", "uvsdt", "msdt", LINE, ODDS)),
    (rb.get_model("uvsdt").restrict("mu[strong] >= mu[weak]", "sigma <= 3"), CLASSES),
    (rb.get_model("dpsdt").restrict("c2 = 0.5"), Layout.roc(5)),
    (rb.get_model("evsdt").restrict("c1 >= c2 >= c3"), DESIGN.layout),
    ("uvsdt", BLOCKS),
    ("uvsdt: sigma = 1 + 0.25*mu", Layout.roc([3, 6])),
    (DICE, DICE.trees[0]),
]


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(("model", "layout"), FORMS)
def test_jacobian_and_ranges(model, layout, plain):
    model = likelihood(rb.get_model(model), layout)
    coordinates = UnconstrainingMap(model, plain)
    for x in np.random.default_rng(0).normal(size=(3, coordinates.size)):
        up, down = (coordinates.values(x + step * np.eye(len(x))) for step in (1e-6, -1e-6))
        jacobian = np.array([up[name] - down[name] for name in model.free]) / 2e-6
        assert coordinates.place(x).log_jacobian == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-5)
        values = coordinates.values(x)
        for p in model.shared:
            assert p.low < values[p.name] < min([p.high, *map(values.get, p.upper_neighbours)])
        np.testing.assert_allclose(probabilities(model, values).sum(axis=-1), 1)


def test_the_unit_of_a_shift_is_found_without_a_hint():
    values = UnconstrainingMap(likelihood(LINE, DESIGN.layout)).values(np.array([0.3, 9, 0, 0, 0]))
    assert values["counts"] / np.hypot(1, values["tree"]) == pytest.approx(np.logaddexp(0, 0.3))

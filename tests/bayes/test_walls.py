import numpy as np
import pymc as pm
import pytest

import recmem_bayes as rb
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.model.people import estimable_part
from recmem_bayes.bayes.results.datatree import values_of
from recmem_bayes.bayes.sampling.prior import prior_of
from recmem_bayes.bayes.sampling.walls import has_walls
from recmem_bayes.core.likelihood import likelihood
from tests.bayes.cases import person
from tests.known import even


@pytest.mark.parametrize("name", ["evsdt", "2htm", "uvsdt", "msdt"])
def test_criteria_wall_off_the_prior_where_levels_are_as_few_as_shared_parameters(name):
    model = rb.get_model(name)
    for spare in (0, 1):
        design = even(len(model.shared) + spare, 20)
        found = has_walls(prior_of(estimable_part(likelihood(model, design.layout), design)))
        assert found == (len(model.shared) > 1 and not spare)


@pytest.mark.parametrize(
    ("name", "data"), [("msdt", person([18, 18, 11], [11, 11, 2])), ("dpsdt", person([15, 15], [5, 5]))]
)
def test_every_chain_covers_both_sides_of_a_wall(name, data):
    """Two levels have the same counts, so each order of their criteria has half the mass."""
    tree = rb.sample(data, name, jobs=1)
    values = values_of(tree)
    assert (values["c1"] < values["c2"]).reshape(4, -1).mean(axis=1) == pytest.approx(0.5, abs=0.07)
    assert tree["diagnostics"]["converged"].all()


def test_plain_pymc_crosses_a_wall_or_refuses():
    with without_c(), rb.pymc_model(person([15, 15], [5, 5]), "2htm"):
        with pytest.raises(Exception, match=r"Use `rb\.sample`"):
            pm.NUTS()
        quiet = {"random_seed": 1, "progressbar": False, "compute_convergence_checks": False}
        g = pm.sample(50, tune=5, chains=1, **quiet)["posterior"]["g"].values
    assert np.count_nonzero(np.diff(g[0, :, 0] < g[0, :, 1])) > 5

import pytest

import recmem_bayes as rb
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

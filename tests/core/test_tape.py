"""The kernels' instructions against SymPy's own functions and derivatives, on random expressions."""

import math
import random

import numpy as np
import pytest
import sympy

import recmem_bayes as rb
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.engine.program import program

A, B = sympy.symbols("a b", real=True)
# Each as an equation spells it, and as SymPy has it. All are finite for any argument.
UNARY = {
    "Phi({})": lambda x: (1 + sympy.erf(x / sympy.sqrt(2))) / 2,
    "logistic({})": lambda x: 1 / (1 + sympy.exp(-x)),
    "dnorm({})": lambda x: sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi),
    "log(Phi({}))": lambda x: sympy.log((1 + sympy.erf(x / sympy.sqrt(2))) / 2),
    "log(logistic({}))": lambda x: -sympy.log(1 + sympy.exp(-x)),
    "exp(-({})**2)": lambda x: sympy.exp(-(x**2)),
    "log1p(({})**2)": lambda x: sympy.log(1 + x**2),
    "sqrt(1 + ({})**2)": lambda x: sympy.sqrt(1 + x**2),
    "(2 + ({})**2)**-1.5": lambda x: (2 + x**2) ** -1.5,
    "(-({}))**3 / 4": lambda x: (-x) ** 3 / 4,
    "abs({} - 0.123)": lambda x: sympy.Piecewise((x - 0.123, x > 0.123), (0.123 - x, True)),
}
BINARY = {
    "({} + {})": lambda x, y: x + y,
    "({} - {})": lambda x, y: x - y,
    "({}) * ({})": lambda x, y: x * y,
    "({}) / (1 + ({})**2)": lambda x, y: x / (1 + y**2),
    "max({}, {} + 0.01)": lambda x, y: sympy.Piecewise((x, x > y + 0.01), (y + 0.01, True)),
}


def random_expression(source, depth):
    if not depth:
        return source.choice([("a", A), ("b", B), ("a", A), ("b", B), ("0.7", sympy.Float(0.7))])
    form, build = source.choice([*UNARY.items(), *BINARY.items(), *BINARY.items()])
    texts, parts = zip(*(random_expression(source, depth - 1) for _ in range(form.count("{}"))), strict=True)
    return form.format(*texts), build(*parts)


@pytest.mark.parametrize("seed", range(40))
def test_values_and_slopes_are_sympys(seed):
    """A binomial with the chance p has the information ∇p·∇pᵀ / (p·(1 − p)), which holds both slopes."""
    text, expression = random_expression(random.Random(seed), 3)
    chance = f"logistic(a - b + {text})"
    keys = {"shared": {"a": [0, 1], "b": [0, 1]}, "trees": {"t": [chance, f"1 - {chance}"]}}
    model = rb.Model.define("random", title="", **keys)
    x = np.random.default_rng(seed).uniform(0.05, 0.95, (3, 2))
    ours = program(likelihood(model, model.trees.layout)).evaluate(x, [1], matrices=True)
    p = 1 / (1 + sympy.exp(B - A - expression))
    for at, point in enumerate(x):
        value, *slopes = (float(each.subs({A: point[0], B: point[1]})) for each in (p, p.diff(A), p.diff(B)))
        assert ours.probabilities[at, 0, 0] == pytest.approx(value, rel=1e-9)
        expected = np.outer(slopes, slopes) / (value * (1 - value))
        assert np.tril(ours.information[at]) == pytest.approx(np.tril(expected), rel=1e-7, abs=1e-12)


def test_an_integrals_slopes_follow_its_limits_and_its_integrand():
    chance = "integral(x, a, 1 + b, dnorm(x, b, 0.1 + a))"
    keys = {"shared": {"a": [0, 1], "b": [0, 1]}, "trees": {"t": [chance, f"1 - {chance}"]}}
    model = rb.Model.define("integral", title="", **keys)
    ours = program(likelihood(model, model.trees.layout)).evaluate(np.array([[0.3, 0.6]]), [1], matrices=True)
    p = (sympy.erf(1 / (0.1 + A) / math.sqrt(2)) - sympy.erf((A - B) / (0.1 + A) / math.sqrt(2))) / 2
    value, *slopes = (float(each.subs({A: 0.3, B: 0.6})) for each in (p, p.diff(A), p.diff(B)))
    assert ours.information[0][1] == pytest.approx(
        slopes[1] * np.array(slopes) / (value * (1 - value)), rel=1e-6
    )

import contextlib
import math
import random
import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import recmem_bayes as rb
from recmem_bayes.core.equations import parse
from recmem_bayes.core.numeric import evaluate

VALUES = {"a": 0.3, "N": 1.7, "lambda": 0.9, "σ": 2.5}
FUNCTIONS = {
    "Phi": lambda z: math.erfc(-z / math.sqrt(2)) / 2,
    "logistic": lambda x: (1 + math.tanh(x / 2)) / 2,
    "abs": abs,
}
OPERATORS = {"+": float.__add__, "-": float.__sub__, "*": float.__mul__}
texts_with_values = st.recursive(
    st.sampled_from([*VALUES.items(), ("2", 2.0), ("0.25", 0.25), ("1e-1", 0.1)]),
    lambda parts: (
        st.builds(lambda f, x: (f"{f}({x[0]})", FUNCTIONS[f](x[1])), st.sampled_from([*FUNCTIONS]), parts)
        | st.builds(
            lambda o, x, y: (f"({x[0]} {o} {y[0]})", OPERATORS[o](x[1], y[1])),
            st.sampled_from([*OPERATORS]),
            parts,
            parts,
        )
        | parts.map(lambda x: (f"{x[0]} / (1 + ({x[0]})**2)".join("()"), x[1] / (1 + x[1] ** 2)))
    ),
    max_leaves=6,
)


@given(texts_with_values)
def test_an_equation_means_what_it_says(case):
    text, value = case
    assume(len(text) < 300)
    assert evaluate(parse(text, "hit"), VALUES) == pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ^ 2", "position 3: '^' cannot be part of an equation. Write powers as **"),
        ("a + muu", "position 5: unknown parameter 'muu'. Did you mean 'mu'?"),
        ("phi(a)", "position 1: unknown function 'phi'. Did you mean 'Phi'?"),
        ("2a", "Is a * missing?"),
        ("(1 - a)(mu)", "Is a * missing?"),
        ("(1 - a", "position 1"),
        ("a / (mu - mu)", "undefined"),
        ("log(-1)", "undefined"),
        ("9**9**9**9", "exponent is above the limit"),
        ("((2 * a)**60)**60", "above"),
        ("exp(exp(exp(9)))", "above"),
        ("1e999", "above"),
        ("Phi(" * 50 + "a" + ")" * 50, "nested deeper than the limit of 40"),
        ("-" * 3000 + "a", "nested deeper"),
        ("a+" * 12_000 + "a", "the limit is 20,000"),
        ("__import__('os').system('true')", "cannot be part of an equation"),
        ("a.__class__", "unknown parameter"),
        ("", "expected an equation"),
    ],
)
def test_errors_name_the_key_the_position_and_the_cause(text, message):
    with pytest.raises(rb.RecmemError, match=f"^hit.*{re.escape(message)}"):
        parse(text, "hit", ["a", "mu"])


def test_random_edits_of_a_model_give_a_fit_or_a_clear_error():
    pieces = [
        *"()+-*/., 019eRc_",
        "**",
        "mu",
        "Phi(",
        "exp(",
        "log(",
        "sqrt(",
        "abs(",
        "\n",
        "é",
        "\0",
        "if",
        "1e11",
    ]
    data, source, fitted = rb.Data.binary([4, 7, 9], [6, 3, 1], [1, 3, 6], [9, 7, 4]), random.Random(0), 0
    for _ in range(1500):
        text = re.findall(r"\w+|\S", "R + (1 - R) * Phi(mu - c)")
        for _ in range(source.randint(1, 2)):
            at = source.randrange(len(text))
            text[at : at + source.randint(0, 1)] = source.choices(pieces, k=source.randint(0, 2))
        keys = {
            "false_alarm": "Phi(-c)",
            "bias": {"c": [-math.inf, math.inf]},
            "shared": {"mu": [0, math.inf], "R": [0, 1]},
        }
        with contextlib.suppress(rb.RecmemError):
            model = rb.Model.define("fuzzed", title="", hit="".join(text), **keys)
            assert 0 <= rb.fit(data, model).g2[0] < math.inf
            fitted += 1
    assert 50 < fitted < 1000

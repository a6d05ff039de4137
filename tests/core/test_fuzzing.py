"""Damaged equations, restrictions and tree files each give a likelihood or a `RecmemError`, and quickly."""

import contextlib
import random
import re
import time

import pytest

import recmem_bayes as rb
from recmem_bayes.core.equations import parse
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.tree_files import tree_model

PIECES = [*'()[]+-*/^.,;=<>≥#"_ 019é\n\0', "**", "mu", "c2", "x", "inf", "1e11", "1e999", "FE", "[a]", "\n\n"]
PIECES += ["Phi(", "exp(", "log(", "sqrt(", "max(", "pnorm(", "integral(", "same(", "shift(", "sd="]
LAYOUT = rb.Design.ratings(4, {"a": 9, "b": 9}, 9).layout
LONGEST = 5.0  # seconds of processor time for one input; a runaway takes minutes


def read_trees(text):
    model = tree_model("fuzzed", ".txt", text)
    return likelihood(model, model.trees.layout)


CASES = {
    "equation": (
        "integral(x, c, inf, dnorm(x, mu, sd=2)) + max(R, 1/3) ** 2",
        lambda text: parse(text, "hit"),
    ),
    "formula": (
        "sigma[a] = 1 + 0.25 * mu[b]; c2 <= 3",
        lambda text: likelihood(rb.get_model(f"uvsdt: {text}"), LAYOUT),
    ),
    "order": ("same(sigma); 0 < mu[a] < mu[b]", lambda text: likelihood(rb.get_model("uvsdt", text), LAYOUT)),
    "eqn": ("4\nT H d + (1-d)*g\nT M (1-d)*(1-g)\nL F g\nL C 1-g\n", read_trees),
    "mptinr": ("1-pnorm((c-mu)/s)\npnorm((c-mu)/s)\n\n# lures\n1-pnorm(c)\npnorm(c)\n", read_trees),
}


@pytest.mark.parametrize("case", CASES)
def test_random_edits_give_a_result_or_a_clear_error(case):
    (original, read), source, accepted = CASES[case], random.Random(case), 0
    for _ in range(600):
        tokens = re.findall(r"\w+|\W", original)
        for _ in range(source.randint(1, 3)):
            at = source.randrange(len(tokens))
            tokens[at : at + source.randint(0, 2)] = source.choices(PIECES + tokens, k=source.randint(0, 2))
        start = time.process_time()
        with contextlib.suppress(rb.RecmemError):
            read("".join(tokens))
            accepted += 1
        assert time.process_time() - start < LONGEST, "".join(tokens)
    assert 10 < accepted < 400

import pytest

from recmem_bayes.base.words import percent


@pytest.mark.parametrize(
    ("share", "decimals", "text"),
    [
        (0.83, 0, "83%"),
        (0.99, 0, "99%"),
        (0.995, 0, "over 99%"),
        (1.0, 0, "over 99%"),
        (0.004, 0, "under 1%"),
        (0.995, 1, "99.5%"),
        (0.9996, 1, "over 99.9%"),
    ],
)
def test_a_simulated_share_is_never_rounded_to_a_certainty(share, decimals, text):
    assert percent(share, decimals) == text

"""Names and numbers as they stand in a sentence."""

from collections.abc import Iterable


def quoted(name: str) -> str:
    """A name, in quotation marks if it has several words."""
    return f"“{name}”" if " " in name else name


def listed(names: Iterable[str], word: str = "and") -> str:
    """Names as in "a, b and c"."""
    *others, last = map(quoted, names)
    return f"{', '.join(others)} {word} {last}" if others else last


def percent(share: float, decimals: int = 0) -> str:
    """A simulated share, which is never rounded to a certainty: 0.996 is "over 99%"."""
    step = 10.0 ** -(decimals + 2)
    if share > 1 - step:
        return f"over {1 - step:.{decimals}%}"
    return f"under {step:.{decimals}%}" if share < step else f"{share:.{decimals}%}"


def p_value(p: float) -> str:
    """A p-value in APA style."""
    return "p < .001" if p < 0.001 else f"p = {p:.{2 if p >= 0.1 else 3}f}".replace("0.", ".")

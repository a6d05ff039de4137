"""The symbols and headings that papers print for our parameters and columns."""

import re
from typing import NamedTuple

_GREEK = {"mu": "μ", "sigma": "σ", "lam": "λ", "lambda": "λ", "rho": "ρ", "psi": "ψ", "delta": "δ"}
_NAME = re.compile(r"(?P<name>\w+)(?:\[(?P<condition>.*)\])?(?P<rest>(?::? .*)?)", re.DOTALL)
_INDEXED = re.compile(r"(?P<letter>[A-Za-z]|" + "|".join(_GREEK) + r")(?:_(?P<word>[^\W_]+)|(?P<index>\d+))?")
_CAPITAL_AND_INDEX = re.compile(r"([A-Z])([a-z])")


class Typeset(NamedTuple):
    """A symbol in italics, its subscript, and the upright text that follows. Any of them may be empty."""

    symbol: str = ""
    subscript: str = ""
    text: str = ""


_MEASURES = {
    "d_prime": Typeset("d′"),
    "d_prime_corrected": Typeset("d′", text=", corrected"),
    "criterion": Typeset("c"),
    "criterion_corrected": Typeset("c", text=", corrected"),
    "item_sd": Typeset("SD", text=" over items"),
    "meta_d": Typeset(text="meta-d′"),
    "m_ratio": Typeset(text="M-ratio"),
    "mu_star": Typeset("μ*"),
    "z_slope": Typeset("z", text="-ROC slope"),
    "auc": Typeset(text="AUC"),
}
_HEADINGS = {
    **dict.fromkeys(["g2", "G²"], Typeset("G²")),
    **{name: Typeset(name.upper()) for name in ("se", "sd", "SE", "SD")},
    **{name: Typeset(text=name.upper()) for name in ("aic", "bic", "fia", "nml")},
    **dict.fromkeys(["n_params", "parameters"], Typeset("k")),
    **dict.fromkeys(["delta", "behind"], Typeset(text="Δ")),
    "m_ratio_low": Typeset(text="Lower limit"),
    "m_ratio_high": Typeset(text="Upper limit"),
    "delta_se": Typeset("SE"),
    "df": Typeset("df"),
    "p": Typeset("p"),
    "people": Typeset("N"),
    "mean": Typeset("M"),
    "median": Typeset("Mdn"),
    "id": Typeset(text="ID"),
}


def heading(name: str, *, equal_variances: bool) -> Typeset:
    """A column's heading."""
    if name in _HEADINGS:
        return _HEADINGS[name]
    found = parameter(name, equal_variances=equal_variances)
    return (
        found if found != Typeset(text=name) else Typeset(text=name[:1].upper() + name[1:].replace("_", " "))
    )


def parameter(text: str, *, equal_variances: bool) -> Typeset:
    """A parameter's symbol, with its condition in brackets. A name that has no symbol stays as it is.

    Args:
        equal_variances: Whether the table has no sigma. The mean strength `mu` is then d′.
    """
    parts = _NAME.fullmatch(text)
    if parts is None:
        return Typeset(text=text)
    name, condition = parts["name"], f" ({parts['condition']})" if parts["condition"] else ""
    if name in _MEASURES or (name == "mu" and equal_variances):
        found = _MEASURES.get(name, _MEASURES["d_prime"])
    elif indexed := _INDEXED.fullmatch(name):
        found = Typeset(
            _GREEK.get(indexed["letter"], indexed["letter"]), indexed["word"] or indexed["index"] or ""
        )
    elif pair := _CAPITAL_AND_INDEX.fullmatch(name):
        found = Typeset(pair[1], pair[2])
    else:
        return Typeset(text=text)
    return found._replace(text=found.text + condition + parts["rest"])

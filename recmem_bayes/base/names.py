"""The names that papers use for models, for figures and printed tables."""

import re

_IN_PAPERS = {
    "1htm": "1HT",
    "2htm": "2HT",
    "2htm_eq": "2HT (Ds = Dn)",
    "2htm_ge": "2HT (Ds ≥ Dn)",
    "2htm_rating": "2HT with ratings",
    "low_threshold": "Low threshold",
    "evsdt": "EVSD",
    "uvsdt": "UVSD",
    "uvsdt_ge": "UVSD (σ ≥ 1)",
    "dpsdt": "DPSD",
    "msdt": "MSD",
    "msdt0": "MSD0",
    "gumbel_sdt": "Gumbel SD",
    "logistic_sdt": "Logistic SD",
    "ensemble": "Ensemble",
    "integration": "Integration",
    "correlated": "Correlated faces",
    "lineup_2ht": "2HT",
    "rk_dpsdt": "DPSD",
    "cdp": "CDP",
    "2htsm": "2HTSM",
    "dpsdt_source": "DPSD",
    "dpsdt_source_eq": "DPSD (one R)",
    "msdt_source": "MSD",
    "mst": "MST model",
}


def paper_name(model: str) -> str:
    """A model's name as papers print it: "dpsdt: only R differs" is "DPSD: only R differs".

    A name that is not built in stays as its user gave it.
    """
    return re.sub(r"^\w+(?=$|[:( ])", lambda name: _IN_PAPERS.get(name[0], name[0]), model)

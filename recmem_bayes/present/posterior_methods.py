"""The methods paragraph and the glossary of a report on a posterior."""

import re
from collections.abc import Iterable

import pandas as pd

from recmem_bayes.base.words import listed
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.results.datatree import GROUP, Posterior, data_of, is_hierarchical, likelihood_of
from recmem_bayes.bayes.results.summary import PosteriorSummary
from recmem_bayes.core.model import Model
from recmem_bayes.present.methods import Methods, about_data

GLOSSARY = {
    "median": "The posterior median; lower to upper is its central interval.",
    "scale": "What the row is measured on: the parameter's own scale, or the one on which people are normal.",
    "mcse": "The Monte Carlo standard error of the median.",
    "r_hat": "How far the chains disagree; 1 is full agreement.",
    "ess_bulk": "The number of independent draws that the chains are worth.",
    "divergences": "The share of the sampler's transitions that failed.",
    "p_positive": "The posterior probability that the effect is above zero.",
    "p_mcse": "The Monte Carlo standard error of the probability beside it.",
    "p_predictive": "The share of replicated data sets that lie further from the model than the real data. "
    "One below .05 is a sign of misfit.",
    "replicated": "The replicated data's mean distance from the model; observed is the real data's.",
    "memorability": "The chance that the median person rates the item higher when it is old than "
    "when it is new.",
}
_WORKS = {
    "Abril-Pla et al., 2023": "Abril-Pla, O., Andreani, V., Carroll, C., Dong, L., Fonnesbeck, C. J., "
    "Kochurov, M., Kumar, R., Lao, J., Luhmann, C. C., Martin, O. A., Osthege, M., Vieira, R., Wiecki, T., "
    "& Zinkov, R. (2023). PyMC: A modern, and comprehensive probabilistic programming framework in Python. "
    "PeerJ Computer Science, 9, e1516.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively "
    "setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research, 15(1), "
    "1593–1623.",
    "Jeffreys, 1946": "Jeffreys, H. (1946). An invariant form for the prior probability in estimation "
    "problems. Proceedings of the Royal Society of London A, 186, 453–461.",
    "Klauer, 2010": "Klauer, K. C. (2010). Hierarchical multinomial processing tree models: A latent-trait "
    "approach. Psychometrika, 75, 70–98.",
    "Kumar et al., 2019": "Kumar, R., Carroll, C., Hartikainen, A., & Martin, O. (2019). ArviZ: A unified "
    "library for exploratory analysis of Bayesian models in Python. Journal of Open Source Software, 4(33), "
    "1143.",
    "Pratte et al., 2010": "Pratte, M. S., Rouder, J. N., & Morey, R. D. (2010). Separating mnemonic process "
    "from participant and item effects in the assessment of ROC asymmetries. Journal of Experimental "
    "Psychology: Learning, Memory, and Cognition, 36, 224–232.",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: An improved R-hat for assessing convergence of MCMC. "
    "Bayesian Analysis, 16(2), 667–718.",
}


def posterior_methods(posterior: Posterior, summary: PosteriorSummary) -> Methods:
    """How a posterior was made, in words for a paper."""
    model, people = likelihood_of(posterior).model, summary.diagnostics().query("attempts > 0")
    sources = "".join(f"; {citation}" for citation in _citations(model))
    sentences = [
        about_data(data_of(posterior)),
        f"The model {model.name} ({model.title}{sources}) was written in PyMC (Abril-Pla et al., 2023).",
        *(_hierarchy(posterior) if is_hierarchical(posterior) else [_own_priors(posterior)]),
    ]
    if len(people):
        sentences += [
            _sampling(posterior, people),
            _convergence(posterior, summary, people),
            _checks(summary),
        ]
    sentences.append("Estimates are posterior medians with central 95% intervals.")
    software = posterior.attrs.get("software", "recmem-bayes 0.1.0")
    return Methods(sentences, posterior.attrs.get("seed"), [model], works=_WORKS, software=software)


def _citations(model: Model) -> Iterable[str]:
    """The author-and-year form of each of a model's references that is written in APA style."""
    for reference in model.references:
        if found := re.match(r"(.+?) \((\d{4})\w?\)", reference):
            authors = re.findall(r"([^,&\s][^,&]*), (?:[^\W\d]\.[ -]?)+", found[1]) or [found[1]]
            yield f"{' & '.join(authors) if len(authors) < 3 else f'{authors[0]} et al.'}, {found[2]}"


def _own_priors(posterior: Posterior) -> str:
    opening = "Each data set's posterior was sampled on its own"
    if posterior.attrs.get("prior") == "jeffreys":
        return f"{opening}, under the model's Jeffreys prior (Jeffreys, 1946)."
    priors = posterior.attrs.get("priors", "that the analyst chose, which the saved file does not record")
    return (
        f"{opening}, under the priors {priors}, each cut to its parameter's range. All other parameters had "
        "normal priors with a standard deviation of 1.5 on an unbounded scale."
    )


def _hierarchy(posterior: Posterior) -> list[str]:
    likelihood, draws = likelihood_of(posterior), posterior["posterior"]
    coordinate, items = (unused_name(likelihood, name) for name in ("coordinate", "item_effect"))
    by_scale: dict[str, list[str]] = {}
    if f"{coordinate}_scale" in draws.coords:
        for label, scale in zip(draws[coordinate].values, draws[f"{coordinate}_scale"].values, strict=True):
            by_scale.setdefault(str(scale), []).append(str(label))
    scales = "; ".join(f"{scale}: {', '.join(labels)}" for scale, labels in by_scale.items())
    sentences = [
        f"People's parameters were normally distributed on unbounded scales{f' ({scales})' * bool(scales)}, "
        "with means and standard deviations that were estimated with them."
    ]
    if effects := posterior.attrs.get("effects"):
        slopes = " Slopes of trials' covariates varied over people." * (
            unused_name(likelihood, "slope") in draws
        )
        sentences.append(
            f"The effects were {effects}, with covariates standardized and groups coded by orthogonal "
            f"contrasts that sum to zero.{slopes}"
        )
    if items in draws:
        item, parameter = draws[items].dims[-2:]
        affected = [str(name) for name in draws[parameter].values[1:]]
        memory = f" and an effect on {listed(affected)}" if affected else ""
        sentences.append(
            f"Each of the {draws.sizes[item]:,} items had a baseline strength{memory}, "
            "from a multivariate normal "
            "distribution with means of zero, crossed with the people (as in Pratte et al., 2010)."
        )
    priors = posterior.attrs.get("priors")
    return [
        *sentences,
        f"On those scales, the priors were {priors}."
        if priors
        else "The saved file does not record the priors.",
    ]


def _span(values: pd.Series) -> str:
    return f"{values.min():,}" if values.nunique() == 1 else f"{values.min():,} to {values.max():,}"


def _sampling(posterior: Posterior, people: pd.DataFrame) -> str:
    """Only the No-U-Turn sampler has a step size. Someone who was not sampled has no density either."""
    statistics, sizes = posterior["sample_stats"], posterior["posterior"].sizes
    stepped, sampler = statistics["step_size"].notnull(), "No-U-Turn sampler (Hoffman & Gelman, 2014)"
    if (statistics["lp"].notnull() & ~stepped).any():
        others = f", or for some people the {sampler}," * bool(stepped.any())
        sampler = (
            "independence Metropolis sampler, with an adapted mixture of t distributions as "
            f"its proposal,{others[1:]}"
        )
    warmup = f"{_span(people['warmup'])} iterations of warm-up" if "warmup" in people else "warm-up"
    thinning = (
        "without thinning"
        if (people["thinning"] == 1).all()
        else f"keeping one iteration in {_span(people['thinning'])}"
    )
    return (
        f"The {sampler} gave {sizes['chain']} chain{'s' * (sizes['chain'] > 1)} of "
        f"{sizes['draw']:,} draws after {warmup}, {thinning}."
    )


def _convergence(posterior: Posterior, summary: PosteriorSummary, people: pd.DataFrame) -> str:
    overall = posterior["diagnostics"].attrs
    runs = pd.concat([people, pd.DataFrame([overall])]) if overall else people
    r_hat = "unknown" if runs["r_hat"].isna().all() else f"at most {runs['r_hat'].max():.3f}"
    divergences = runs["divergences"].max()
    diverged = f"at most {divergences:.2%} of transitions" if divergences else "no transition"
    shortfall = (
        "" if summary.converged else " This falls short of the usual standard for at least some of the data."
    )
    return (
        f"Over all parameters, rank-normalized R-hat was {r_hat} and the bulk effective sample size at least "
        f"{runs['ess_bulk'].min():,.0f} (Vehtari et al., 2021), as computed by ArviZ (Kumar et al., 2019); "
        f"{diverged} diverged.{shortfall}"
    )


def _checks(summary: PosteriorSummary) -> str:
    of_group = summary.check is not None and GROUP in summary.check.to_frame()["id"].values
    group = "the mean counts and their covariances (T1 and T2; Klauer, 2010), and for " * of_group
    return f"Fit was assessed by posterior predictive p-values for {group}each data set's own counts."

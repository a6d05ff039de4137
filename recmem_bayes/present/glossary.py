"""What the columns of a report's tables mean."""

from collections.abc import Iterable, Mapping

_COLUMNS = {
    "behind": "How much worse than the best model this one predicts the people, in log-likelihood. A gap of "
    "3 is odds of 20 to 1.",
    "SE": "The standard error of that gap over people: how much it would vary with another sample.",
    "verdict": "A model is ruled out where its gap is decisive. Those left standing cannot be told from the "
    "best.",
    "weight": "The model's share of the evidence by NML. The weights add up to 1.",
    "G²": "The deviance from a perfect fit. Smaller is a closer fit.",
    "NML": "Normalized maximum likelihood: misfit plus a penalty for all that the model could fit. Smaller "
    "is better for one person; a sum over people leans towards inflexible models.",
    "n_params": "The number of free parameters.",
    "loglik": "The maximum log-likelihood, without the multinomial coefficient.",
    "g2 df": "G², the deviance from a perfect fit, and its degrees of freedom.",
    "p_boot": "G²'s p-value by parametric bootstrap.",
    "aic bic": "−2·loglik plus 2, or plus ln(trials), for each parameter. Smaller is better.",
    "fia nml": "In a table of scores, −loglik plus the model's penalty for flexibility: smaller is better. "
    "In a table of penalties, the penalty alone.",
    "fia_f nml_f": "The part of the penalty that is due to the model's form, not its number of parameters.",
    "nml_se fia_se": "The Monte Carlo standard error of the penalty.",
    "nml_delta": "How far the model's summed NML is above the best.",
    "nml_wins aic_wins bic_wins fia_wins": "The people for whom the model is best, with ties split equally.",
    "nml_margin aic_margin bic_margin fia_margin": "The winner's lead over the best model that does not tie.",
    "log_marginal": "The log marginal likelihood under the Jeffreys prior. Larger is better.",
    "bayes_factor": "The evidence for the model, relative to the person's best.",
    "frequency": "The share of the population that the model describes; low to high is its 95% interval.",
    "penalty_difference": "The first model's penalty less the second's, on the log-likelihood's scale.",
    "bias_se spread": "bias is the median error of the estimates, and bias_se its standard error. spread is "
    "1.48 times the errors' median absolute deviation, which for normal errors is their standard deviation.",
    "infinite": "The share of estimates that are infinite.",
}


def explain_columns(columns: Iterable[str], own: Mapping[str, str]) -> dict[str, str]:
    """The meaning of each of these columns that needs one. Columns that share a meaning are joined."""
    headings = set(columns)
    present = headings - set(own)
    found = {
        ", ".join(name for name in names.split() if name in present): text for names, text in _COLUMNS.items()
    }
    return {names: text for names, text in found.items() if names} | {
        name: text for name, text in own.items() if name in headings
    }

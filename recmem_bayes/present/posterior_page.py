"""What the report on a posterior holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Floats
from recmem_bayes.bayes.results.datatree import (
    SAMPLE,
    Posterior,
    data_of,
    is_hierarchical,
    likelihood_of,
    values_of,
    with_people,
)
from recmem_bayes.bayes.results.summary import posterior_summary
from recmem_bayes.present import chains
from recmem_bayes.present.methods import Methods, about_data
from recmem_bayes.present.page import Page, Part, grid, picture
from recmem_bayes.present.panels import MOST_PANELS, as_panel, caterpillars, gallery, panels
from recmem_bayes.present.posterior import (
    INTERVAL,
    effects,
    plot_effects,
    plot_population_roc,
    plot_predictive,
    plot_prior_roc,
    plot_shrinkage,
    replicated,
    sampled,
)

_PEOPLE_IN_DETAIL, _QUANTITIES, _PAIRED = 3, 8, 5
_PRIORS = {
    "jeffreys": "Each posterior was sampled on its own, under the model's Jeffreys prior.",
    "own": "Each posterior was sampled on its own, under priors that the analyst chose.",
    "hierarchical": "People's parameters, on an unbounded scale, came from a normal population whose means "
    "and standard deviations were estimated with them.",
}


def posterior_page(tree: Posterior) -> Page:
    """The report on what `sample` returned."""
    summary, model, data = posterior_summary(tree), likelihood_of(tree), data_of(tree)
    values, people = values_of(tree), summary.diagnostics()
    estimates = Part("Summary", tables=[grid(title, table) for title, table in summary.sections()])
    if is_hierarchical(tree):
        estimates.tables[0] = estimates.tables[0]._replace(folded=False)
    if len(data) > 1:
        table = summary.to_frame()
        estimates.tables.append(grid("Every quantity, with its diagnostics", table))
        if shared := model.free[: min(len(model.shared), MOST_PANELS)]:
            figure = caterpillars({name: np.quantile(values[name], INTERVAL, axis=(0, 1)) for name in shared})
            estimates.pictures.append(picture(figure, "Each person's median and 95% interval."))
    parts = [estimates]
    if is_hierarchical(tree):
        parts.append(_population(tree))
    if sampled(tree):
        parts += [_predictions(tree), *_convergence(tree, people)]
    notes = [f"Person {row.id}: {row.problem}." for row in people.itertuples() if row.problem]
    if len(notes) > MOST_PANELS:
        notes = [f"{len(notes)} people's chains fall short. The table of people gives each one's problem."]
    title = f"Posterior of {model.model.name}"
    return Page(title, data.describe(), summary.verdict, parts, notes, _methods(tree), not summary.converged)


def _population(tree: Posterior) -> Part:
    part, model = Part("The population"), likelihood_of(tree)
    if model.layout.kind != "trees":
        caption = "The ROC at the group's medians, with its 95% band. Thin lines are the people."
        part.pictures.append(picture(plot_population_roc(tree), caption))
        caption = "What the priors expect before any data: the ROCs of people drawn from them."
        part.pictures.append(picture(plot_prior_roc(tree), caption))
    if effects(tree):
        caption = "Effects on the group's medians, with 50% and 95% intervals."
        part.pictures.append(picture(plot_effects(tree), caption))
    names = model.free[: np.clip(len(model.shared), 1, MOST_PANELS)]
    figure, places = panels(len(names), across=2, width=4.8, height=2.6)
    for name, ax in zip(names, places, strict=True):
        plot_shrinkage(tree, name, ax=ax)
        as_panel(ax, name)
    figure.supxlabel("People, in order of their own fit", fontsize=10)
    caption = (
        "Shrinkage. Each line runs from a person's own best fit (open, or a cross if it is off the scale) to "
        "their posterior median (filled). The band is the 95% interval of the group's median."
    )
    part.pictures.append(picture(figure, caption, dense=len(data_of(tree)) * len(names) > 400))
    return part


def _predictions(tree: Posterior) -> Part:
    data, rows = data_of(tree), sampled(tree)
    roc, summed = data.layout.kind != "trees", ", summed over people" * (len(rows) > 1)
    caption = (
        f"The data{summed}, with bars that span 95% of the data replicated from the posterior. The model "
        "rarely predicts a point beyond the reach of its bars."
    )
    part = Part("Posterior predictions", pictures=[picture(plot_predictive(tree), caption)])
    if roc and len(rows) > 1:
        replicas = np.nan_to_num(replicated(tree)[rows])
        misses = (data.counts[rows] - replicas.mean(axis=1)) ** 2 / (replicas.var(axis=1) + 0.25)
        people = [data.ids[rows[at]] for at in np.argsort(-misses.sum(axis=(1, 2)))[:MOST_PANELS]]
        figure = gallery(
            people, lambda who, ax: plot_predictive(tree, who, ax=ax), "False-alarm rate", "Hit rate"
        )
        caption = f"The {len(people)} people predicted least well, worst first, with their posterior curves."
        part.pictures.append(picture(figure, caption))
    elif roc:
        part.pictures.append(picture(plot_prior_roc(tree), "ROCs drawn from the prior."))
    return part


def _convergence(tree: Posterior, people: pd.DataFrame) -> list[Part]:
    """The chains of the population, and of the people whose chains are worst."""
    diverging, values, prior = tree["sample_stats"]["diverging"], values_of(tree), values_of(tree, "prior")
    worst = people.iloc[sampled(tree)].sort_values(["converged", "ess_bulk"]).head(_PEOPLE_IN_DETAIL)
    parts = []
    if hierarchical := is_hierarchical(tree):
        group = values_of(tree, suffix="_group"), values_of(tree, "prior", "_group")
        parts.append(_chains("Chains of the group's medians", *group, np.asarray(diverging)))
    for row, person in zip(worst.index, worst["id"], strict=True):
        own, before = ({name: draws[..., row] for name, draws in each.items()} for each in (values, prior))
        flags = diverging if hierarchical else with_people(diverging)[row].transpose(*SAMPLE)
        heading = "Chains" if len(people) == 1 else f"Chains of person {person}"
        parts.append(_chains(heading, own, before, np.asarray(flags)))
        parts[-1].folded = len(parts) > 1
        if len(people) > 1:
            parts[
                -1
            ].text = f"This is one of the {len(worst)} people, of {len(people)}, whose chains mixed least."
    return parts


def _chains(
    heading: str, values: Mapping[str, Floats], prior: Mapping[str, Floats], diverging: Bools
) -> Part:
    part, draws = Part(heading), chains.least_mixed(values, _QUANTITIES)
    if not draws:
        part.text = "These chains never moved."
        return part
    some = f" These are the {len(draws)} parameters that mixed least." * (len(values) > _QUANTITIES)
    if len(diverging) > 1:
        caption = "Each chain's ranks among all draws. Chains that agree are level with the dashed line."
        part.pictures.append(picture(chains.ranks(draws), caption + some))
    caption = "Traces, a line for each chain. They should overlap, with no drift and no flat stretches."
    part.pictures.append(picture(chains.traces(draws), caption + some, dense=True))
    # The model's own parameters come before its criteria.
    moving = list(chains.least_mixed(values, len(values)).items())
    if len(paired := dict(moving[:_PAIRED])) > 1:
        count = int(diverging.sum())
        caption = f"Pairs of parameters. Crosses mark divergent transitions: {count} of {diverging.size:,}."
        part.pictures.append(picture(chains.pairs(paired, diverging.astype(bool)), caption, dense=True))
    caption = "The posterior (filled) against the prior (dashed), near the posterior."
    part.pictures.append(picture(chains.prior_and_posterior(dict(moving[:MOST_PANELS]), prior), caption))
    return part


def _samplers(tree: Posterior) -> str:
    """Only the No-U-Turn sampler has a step size. Someone who was not sampled has no density either."""
    statistics = tree["sample_stats"]
    stepped = statistics["step_size"].notnull()
    if not (statistics["lp"].notnull() & ~stepped).any():
        return "The No-U-Turn sampler (Hoffman & Gelman, 2014)"
    others = ", or for some people the No-U-Turn sampler (Hoffman & Gelman, 2014)," * bool(stepped.any())
    return (
        f"An independence Metropolis sampler with an adapted mixture of t distributions as proposal{others}"
    )


def _methods(tree: Posterior) -> Methods:
    model, sizes = likelihood_of(tree).model, tree["posterior"].sizes
    sentences = [
        about_data(data_of(tree)),
        f"The model {model.name} ({model.title}) was written in PyMC (Abril-Pla et al., 2023).",
        _PRIORS.get(tree.attrs.get("prior", ""), ""),
        f"{_samplers(tree)} gave {sizes['chain']} "
        f"chain{'s' * (sizes['chain'] > 1)} of {sizes['draw']:,} draws after warm-up and thinning.",
        "Convergence was judged by rank-normalized R-hat and bulk effective sample size (Vehtari et al., "
        "2021), computed with ArviZ (Kumar et al., 2019), and by the share of divergent transitions.",
        "Estimates are posterior medians with central 95% intervals.",
    ]
    return Methods(sentences, tree.attrs.get("seed"), [model], ("NumPy", "PyMC", "nutpie", "arviz-stats"))

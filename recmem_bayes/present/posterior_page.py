"""What the report on a posterior holds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.results.checks import PredictiveCheck
from recmem_bayes.bayes.results.datatree import (
    GROUP,
    SAMPLE,
    Posterior,
    data_of,
    group_of,
    is_hierarchical,
    likelihood_of,
    sampled,
    values_of,
    with_people,
)
from recmem_bayes.bayes.results.summary import posterior_summary
from recmem_bayes.present import chains
from recmem_bayes.present.page import Page, Part, grid, picture
from recmem_bayes.present.panels import MOST_PANELS, as_panel, caterpillars, gallery, panels
from recmem_bayes.present.posterior import (
    INTERVAL,
    effects,
    plot_effects,
    plot_population_roc,
    plot_predictive,
    plot_predictive_residuals,
    plot_prior_roc,
    plot_shrinkage,
)
from recmem_bayes.present.posterior_methods import GLOSSARY, posterior_methods

_PEOPLE_IN_DETAIL, _QUANTITIES, _PAIRED = 3, 8, 4


def posterior_page(posterior: Posterior) -> Page:
    """The report on what `sample` returned."""
    summary, likelihood, data = posterior_summary(posterior), likelihood_of(posterior), data_of(posterior)
    values, people = values_of(posterior), summary.diagnostics()
    estimates = Part("Summary", tables=[grid(title, table) for title, table in summary.sections()])
    if is_hierarchical(posterior):
        estimates.tables[0] = estimates.tables[0]._replace(folded=False)
    parts = [estimates]
    if len(data) > 1:
        estimates.tables.append(grid("Every quantity, with its diagnostics", summary.to_frame()))
        if shared := likelihood.free[: min(len(likelihood.shared), MOST_PANELS)]:
            figure = caterpillars({name: np.quantile(values[name], INTERVAL, axis=(0, 1)) for name in shared})
            parts.append(Part("People", pictures=[picture(figure, "Each person's median and 95% interval.")]))
    if is_hierarchical(posterior):
        parts.insert(1, _population(posterior))
    if len(items := summary.items()):
        parts.append(_items(items))
    if summary.check:
        parts += [_predictions(posterior, summary.check), *_convergence(posterior, people)]
    notes = [f"Person {row.id}: {row.problem}." for row in people.itertuples() if row.problem]
    if len(notes) > MOST_PANELS:
        notes = [f"{len(notes)} people's chains fall short. The table of people gives each one's problem."]
    warning = not summary.converged or (summary.check is not None and not summary.check.passed)
    title, conclusion = f"Posterior of {likelihood.model.name}", " ".join(summary.remarks())
    methods = posterior_methods(posterior, summary)
    return Page(title, data.describe(), conclusion, parts, notes, methods, warning, glossary=GLOSSARY)


def _items(table: pd.DataFrame) -> Part:
    names = table.columns[1::3]
    figure = caterpillars(
        {name: table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy().T for name in names}
    )
    figure.supxlabel("Items, in order of the estimate", fontsize=10)
    caption = "Each item's memorability and its effects: medians and 95% intervals."
    return Part("Items", pictures=[picture(figure, caption)], tables=[grid("Every item", table)])


def _population(posterior: Posterior) -> Part:
    part, likelihood = Part("The population"), likelihood_of(posterior)
    if likelihood.layout.is_roc:
        caption = "The ROC at the group's medians, with its 95% band. Thin lines are the people."
        part.pictures.append(picture(plot_population_roc(posterior), caption))
        caption = "What the priors expect before any data: the ROCs of people drawn from them."
        part.pictures.append(picture(plot_prior_roc(posterior), caption))
    if effects(posterior):
        caption = "Effects on the group's medians, with 50% and 95% intervals."
        part.pictures.append(picture(plot_effects(posterior), caption))
    names = likelihood.free[: np.clip(len(likelihood.shared), 1, MOST_PANELS)]
    figure, places = panels(len(names), across=2, width=4.8, height=2.6)
    for name, ax in zip(names, places, strict=True):
        plot_shrinkage(posterior, name, ax=ax)
        as_panel(ax, name)
    figure.supxlabel("People, in order of their own fit", fontsize=10)
    caption = (
        "Shrinkage. Each line runs from a person's own best fit (open, or a cross if it is off the scale) to "
        "their posterior median (filled). The band is the 95% interval of the group's median."
    )
    part.pictures.append(picture(figure, caption, dense=len(data_of(posterior)) * len(names) > 400))
    return part


def _predictions(posterior: Posterior, check: PredictiveCheck) -> Part:
    data, table = data_of(posterior), check.to_frame()
    people = table[table["id"] != GROUP].sort_values("p_predictive")["id"].tolist()
    summed = ", summed over people" * (len(people) > 1)
    part = Part("Predictive checks", check.verdict, tables=[grid(*section) for section in check.sections()])
    caption = (
        f"The counts{summed}, less the mean of those replicated from the posterior, "
        "in units of the replicas' "
        "standard deviation. A model that fits leaves few cells outside the band."
    )
    part.pictures.append(picture(plot_predictive_residuals(posterior), caption))
    caption = f"The data{summed}, with bars that span 95% of the replicated data."
    part.pictures.append(picture(plot_predictive(posterior), caption))
    if data.layout.is_roc and len(people) > 1:
        worst = people[:MOST_PANELS]
        figure = gallery(
            worst, lambda who, ax: plot_predictive(posterior, who, ax=ax), "False-alarm rate", "Hit rate"
        )
        caption = f"The {len(worst)} people with the smallest predictive p-values, smallest first."
        part.pictures.append(picture(figure, caption))
    elif data.layout.is_roc:
        part.pictures.append(picture(plot_prior_roc(posterior), "ROCs drawn from the prior."))
    return part


def _convergence(posterior: Posterior, people: pd.DataFrame) -> list[Part]:
    """The chains of the population, and of the person whose chains are worst, or a few if they fall short."""
    statistics, values, prior = (
        group_of(posterior, "sample_stats"),
        values_of(posterior),
        values_of(posterior, "prior"),
    )
    parts = []
    if hierarchical := is_hierarchical(posterior):
        after, earlier = (_of_population(posterior, name) for name in ("posterior", "prior"))
        parts.append(_chains("Chains of the population", after, earlier, statistics, with_energy=True))
    worst = people.iloc[sampled(posterior)].sort_values(["converged", "ess_bulk"])
    worst = worst.head(1 if hierarchical else np.clip((~worst["converged"]).sum(), 1, _PEOPLE_IN_DETAIL))
    for row, person in zip(worst.index, worst["id"], strict=True):
        own, before = ({name: draws[..., row] for name, draws in each.items()} for each in (values, prior))
        heading = "Chains" if len(people) == 1 else f"Chains of person {person}"
        their = statistics if hierarchical else with_people(statistics).isel(id=row)
        part = _chains(heading, own, before, their, with_energy=not parts)
        if len(people) > 1:
            part.text = f"Of the {len(people)} people, this is one whose chains mixed least."
        parts.append(replace(part, folded=bool(parts)))
    return parts


def _of_population(posterior: Posterior, group: str) -> dict[str, Floats]:
    """The group's medians, the effects, and the spreads of people and items."""
    found, arrays = values_of(posterior, group, "_group"), group_of(posterior, group)
    for kind, word in (("effect", ""), ("population_sd", "SD of "), ("item_sd", "item SD of ")):
        if (name := unused_name(likelihood_of(posterior), kind)) in arrays:
            array = arrays[name].transpose(..., *SAMPLE)
            found |= {
                f"{word}{label}": draws
                for label, draws in zip(array[array.dims[0]].values, array.values, strict=True)
            }
    return found


def _chains(
    heading: str, values: chains.Draws, prior: chains.Draws, statistics: xr.Dataset, with_energy: bool
) -> Part:
    part, draws = Part(heading), chains.least_mixed(values, _QUANTITIES)
    if not draws:
        part.text = "These chains never moved."
        return part
    diverging, energy = (statistics[name].transpose(*SAMPLE).values for name in ("diverging", "energy"))
    some = f" These are the {len(draws)} quantities that mixed least." * (len(values) > _QUANTITIES)
    if len(diverging) > 1:
        caption = (
            "Each chain's ranks among all draws, less what uniform ranks would give. "
            "Chains that agree stay near zero."
        )
        part.pictures.append(picture(chains.ranks(draws), caption + some, dense=True))
    caption = "Traces, a line for each chain. They should overlap, with no drift and no flat stretches."
    part.pictures.append(picture(chains.traces(draws, diverging), caption + some, dense=True))
    # The model's own parameters come before its criteria.
    moving = list(chains.least_mixed(values, len(values)).items())
    if len(paired := dict(moving[:_PAIRED])) > 1:
        marked = f"The {diverging.sum()} divergent transitions are marked."
        caption = f"Pairs of parameters. {marked if diverging.any() else 'No transition was divergent.'}"
        part.pictures.append(picture(chains.pairs(paired, diverging), caption, dense=True))
    caption = "The posterior against the prior."
    part.pictures.append(
        picture(chains.prior_and_posterior(dict(moving[:_QUANTITIES]), prior), caption, dense=True)
    )
    if with_energy and np.isfinite(energy).all():
        caption = "The sampler's energy. Its changes should be about as widely spread as its values."
        part.pictures.append(picture(chains.energy(draws, energy), caption, dense=True))
    return part

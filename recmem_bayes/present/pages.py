"""What the report on each kind of result holds."""

import re
from functools import singledispatch
from itertools import starmap

import numpy as np

from recmem_bayes.base.result import Result
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import BINARY
from recmem_bayes.engine.fit import Fit
from recmem_bayes.present import methods
from recmem_bayes.present.choice import choose
from recmem_bayes.present.distributions import plot_distributions
from recmem_bayes.present.metacognition import plot_meta_d
from recmem_bayes.present.page import Grid, Page, Part, grid, picture
from recmem_bayes.present.panels import MOST_PANELS, caterpillars, gallery
from recmem_bayes.present.residuals import plot_residuals
from recmem_bayes.present.roc import plot_roc, plot_zroc
from recmem_bayes.present.scores import plot_flexibility, plot_penalties, plot_scores, plot_verdict
from recmem_bayes.present.simulations import plot_mimicry, plot_plan, plot_power, plot_recovery
from recmem_bayes.present.tasks import task_plots
from recmem_bayes.studies import overview
from recmem_bayes.studies.comparison import Comparison
from recmem_bayes.studies.complexity import Complexity
from recmem_bayes.studies.describe import Description
from recmem_bayes.studies.meta_d import MetaD
from recmem_bayes.studies.mimicry import Mimicry
from recmem_bayes.studies.planning.result import Plan
from recmem_bayes.studies.power import Power
from recmem_bayes.studies.recover import Recovery

_ALPHA = 0.05
_FREQUENCIES = {
    "chance most common": "The probability that the model is the most common one (its exceedance "
    "probability).",
    "protected chance": "The same, allowing for the chance that all models are equally common.",
    "mcse": "The simulation error of the frequency and of those chances.",
}


@singledispatch
def page(result: Result) -> Page:
    """The report on a result. Any result has its tables and remarks; some kinds have more."""
    title = getattr(result, "title", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(result).__name__).capitalize())
    conclusion = result.conclusion() if hasattr(result, "conclusion") else ""
    how = methods.Methods([getattr(result, "procedure", "")], getattr(result, "seed", None))
    return Page(title, "", conclusion, [Part("Results", tables=_tables(result))], result.remarks(), how)


@page.register
def _data(result: Data) -> Page:
    parts = [_curves(result), Part("Counts, summed over people", tables=_tables(result))]
    how = methods.Methods([methods.about_data(result)])
    return Page("Data", "", f"{result.describe()}.", parts, _data_notes(result), how)


@page.register
def _description(result: Description) -> Page:
    data = result.data
    parts = [_curves(data), Part("Counts and scores", tables=_tables(result))]
    notes, how = [*result.remarks(), *_data_notes(data)], methods.Methods([methods.about_data(data)])
    return Page("Description of the data", "", f"{data.describe()}.", parts, notes, how)


@page.register
def _fit(result: Fit) -> Page:
    data, table = result.data, result.to_frame()
    estimates = Part("Estimates", tables=[grid("Each person's fit and estimates", table)])
    if len(data) > 1:
        estimates.tables.insert(0, grid("Estimates across people", result.summary()))
        shared = range(min(len(result.likelihood.shared), MOST_PANELS))
        values = result.estimates.values.T[:, None]
        if result.limits is not None:
            values = np.concatenate([values, result.limits.transpose(1, 2, 0)], axis=1)
        if shared:
            figure = caterpillars({result.likelihood.free[at]: values[at] for at in shared})
            caption = "Each person's estimate" + ", with its interval" * (result.limits is not None)
            estimates.pictures.append(picture(figure, f"{caption}. Infinite and extreme ones are not shown."))
    parts = [_curves(result), estimates, *_worst(result)]
    notes = [*result.remarks(), *_data_notes(data)]
    how = methods.of_fit(result)
    return Page(f"Fit of {result.model}", data.describe(), _adequacy(result), parts, notes, how)


@page.register
def _comparison(result: Comparison) -> Page:
    verdict = result.verdict()
    main = Part("Which models do the data leave standing?", tables=_tables(result)[::-1])
    people = Part("Each person alone", tables=list(starmap(grid, overview.all_sections(result)[::-1])))
    if len(result.models) > 1 and verdict.people > 1:
        gaps = "How far each model is behind the best, with one standard error over people."
        main.pictures.append(picture(plot_verdict(result), gaps))
        people.text = (
            "These scores judge each person's data alone. With few trials they favour inflexible models, and "
            "so do their sums, however many people there are."
        )
    if len(result.models) > 1 and np.isfinite(result.scores["nml"][0][result.counted]).all():
        scores = "How far each model's NML is above the best one's. Smaller is better."
        trade = "Fit against flexibility. Their sum is NML, but for a constant: lower left is better."
        people.pictures = [picture(plot_scores(result), scores), picture(plot_flexibility(result), trade)]
    parts = [main, _curves(result), people]
    notes = [*overview.all_notes(result), *_data_notes(result.data)]
    how = methods.of_comparison(result)
    subject = result.data.describe()
    return Page("Model comparison", subject, result.conclusion(), parts, notes, how, glossary=_FREQUENCIES)


@page.register
def _complexity(result: Complexity) -> Page:
    table = result.to_frame().sort_values("nml")
    least, most = (
        f"{row.model} ({row.nml:.2f} ± {row.nml_se:.2f})" for row in table.iloc[[0, -1]].itertuples()
    )
    conclusion = f"NML's penalty is smallest for {least} and largest for {most}, the most flexible model."
    if len(table) == 1:
        conclusion = f"The NML penalty is that of {least}."
    caption = "What each model pays for its flexibility. A score is −loglik plus the penalty."
    parts = [Part("Penalties", "", [picture(plot_penalties(result), caption)], _tables(result))]
    how = methods.of_complexity(result)
    return Page("Model flexibility", str(result.design), conclusion, parts, result.remarks(), how)


@page.register
def _recovery(result: Recovery) -> Page:
    caption = "How often each criterion selects each model. The diagonal holds the right choices."
    if result.differences is not None:
        caption = (
            "The rate of right choices that any difference between the two penalties would give. Each "
            "criterion is one such difference, on the log-likelihood's scale."
        )
    *others, overall = _tables(result)
    parts = [
        Part("Model recovery", "", [picture(plot_recovery(result), caption)], [overall]),
        Part("Further tables", tables=others[::-1]),
    ]
    subject = f"Simulated data: {result.design}"
    how = methods.of_recovery(result)
    return Page("Recovery study", subject, result.conclusion(), parts, result.remarks(), how)


@page.register
def _plan(result: Plan) -> Page:
    source, *findings = result.remarks()
    caption = "How often the generating model comes first in the best design, with 95% simulation intervals."
    parts = [Part("Designs", "", [picture(plot_plan(result), caption)], _tables(result))]
    return Page("Plan for an experiment", source, " ".join(findings), parts, [], methods.of_plan(result))


@page.register
def _power(result: Power) -> Page:
    caption = "The chance of detecting the effect, with 95% simulation intervals. The dashed line is 80%."
    parts = [Part("Power", "", [picture(plot_power(result), caption)], _tables(result))]
    subject, *notes = result.remarks()
    return Page("Power analysis", subject, result.conclusion(), parts, notes, methods.of_power(result))


@page.register
def _meta_d(result: MetaD) -> Page:
    caption = "Each person's meta-d′ against their d′."
    parts = [
        Part("Metacognitive efficiency", "", [picture(plot_meta_d(result), caption)], _tables(result)[::-1])
    ]
    how = methods.Methods(
        ["Meta-d′ was fitted to each person's confidence ratings by maximum likelihood, without correction."]
    )
    return Page("Meta-d′", "", "", parts, result.remarks(), how)


@page.register
def _mimicry(result: Mimicry) -> Page:
    table, people = result.to_frame(), len(result.ids)
    conclusion = f"The bootstrap selects {table.selected[0]}"
    if people > 1:
        first, second = (f"{model} for {(table.selected == model).sum():,}" for model in result.models)
        conclusion = f"Of {people:,} people, the bootstrap selects {first} and {second}"
    conclusion += f". In simulated data, its choice is right {table.rate.mean():.0%} of the time."
    caption = (
        f"The difference in fit in data simulated from each model. High values favour {result.models[0]}."
    )
    pictures = [picture(plot_mimicry(result), caption)]
    if len(result.ids) > 1:
        some = result.ids[:MOST_PANELS]
        figure = gallery(some, lambda who, ax: plot_mimicry(result, who, ax=ax), "Difference in G²", "Share")
        pictures.append(picture(figure, f"The same for each of the first {len(some)} people."))
    parts = [Part("Mimicry", "", pictures, [grid("Each person's selection", table)])]
    how = methods.of_mimicry(result)
    return Page("Model mimicry", " or ".join(result.models), conclusion, parts, result.remarks(), how)


def _tables(result: Result) -> list[Grid]:
    return [grid(title, table) for title, table in result.sections()]


def _data_notes(data: Data) -> list[str]:
    reasons = [
        f'"{reason}": this person\'s responses say nothing about memory, so their estimates mean nothing.'
        for reason in dict.fromkeys(data.unusable().values())
    ]
    return [*reasons, *data.notes]


def _curves(result: Data | Fit | Comparison) -> Part:
    """The ROCs, distributions and residuals, as far as the data and the model have them."""
    choice = choose(result)
    part, pooled = Part("Data and fitted models" if choice.fits else "Data"), len(choice.rows) > 1
    if choice.data.layout.is_roc:
        caption = "The ROC. Bars are 95% binomial intervals."
        caption += " Rings mark the fitted rates." * (len(choice.fits) == 1)
        caption += " Numbers or names mark the bias levels." * (choice.data.layout.task == BINARY)
        part.pictures += [picture(plot_roc(result), caption), picture(plot_zroc(result), "The z-ROC.")]
        if pooled:
            part.text = (
                "The ROCs show counts summed over people. Summing can change an ROC's shape, and the bars "
                "ignore differences between people."
            ) + " Models are refitted to the sums for these pictures only." * bool(choice.fits)
    else:
        part.pictures += starmap(picture, task_plots(result))
    if not isinstance(result, Data):
        if choice.data.layout.is_roc and choice.fits[0].likelihood.model.curve:
            caption = "The latent distributions and criteria. An arrow is a point mass, with its probability."
            part.pictures.append(picture(plot_distributions(result), caption))
        caption = "Observed less expected counts" + ", summed over each person's own fit" * pooled
        part.pictures.append(
            picture(plot_residuals(result), f"{caption}. Points outside the band are misses.")
        )
    return part


def _worst(result: Fit) -> list[Part]:
    data = result.data
    rows = [row for row in np.argsort(-result.g2, kind="stable") if row not in data.unusable()][:MOST_PANELS]
    if len(rows) < 2 or not data.layout.is_roc:
        return []
    people = [data.ids[row] for row in rows]
    figure = gallery(people, lambda who, ax: plot_roc(result, who, ax=ax), "False-alarm rate", "Hit rate")
    caption = f"The {len(people)} people with the largest G², worst first, each with their own fit."
    return [Part("The worst fits", pictures=[picture(figure, caption)])]


def _adequacy(result: Fit) -> str:
    """Whether the model fits, in a plain sentence."""
    p, test = (result.p_boot[0], "bootstrap") if result.p_boot else (result.p, "χ²")
    tested, people = np.isfinite(p) & (result.df > 0), len(result.data)
    fit = f"G² = {result.g2.sum():,.2f} with {result.df.sum():,} df"
    fit = f"summed over {people:,} people, {fit}" if people > 1 else fit
    if not tested.any():
        cause = "the counts are too sparse for χ²" if result.df.any() else "it has no degrees of freedom left"
        return f"The fit of {result.model} is not tested, since {cause} ({fit})."
    rejected = int((p[tested] < _ALPHA).sum())
    if people == 1:
        verdict = "is rejected" if rejected else "is not rejected"
        return f"{result.model} {verdict} at the {_ALPHA:.0%} level ({fit}, {test} p = {p[0]:.3g})."
    whom = f"{tested.sum():,} people" + " whose fit can be tested" * (not tested.all())
    return (
        f"The {test} test rejects {result.model} at the {_ALPHA:.0%} level for {rejected:,} of the {whom}; "
        f"chance alone would give about {_ALPHA * tested.sum():.1f}. S{fit[1:]}."
    )

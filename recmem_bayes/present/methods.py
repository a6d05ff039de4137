"""The methods paragraph of each kind of result, and the works that it cites."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata

import recmem_bayes
from recmem_bayes.base.words import listed
from recmem_bayes.core.data import Data
from recmem_bayes.core.model import Model
from recmem_bayes.engine.fit import Fit
from recmem_bayes.studies.comparison import EVIDENCE, Comparison
from recmem_bayes.studies.complexity import Complexity, Cost
from recmem_bayes.studies.group.misfit import LEVEL
from recmem_bayes.studies.group.ranking import DECISIVE, FORM_ALLOWANCE, decisive_gap
from recmem_bayes.studies.group.verdict import POPULATION, Verdict
from recmem_bayes.studies.mimicry import Mimicry
from recmem_bayes.studies.planning.result import Plan
from recmem_bayes.studies.power import Power
from recmem_bayes.studies.recover import Recovery

_WORKS = {
    "Dunn, 2010": "Dunn, J. C. (2010). How to fit models of recognition memory data using maximum "
    "likelihood. International Journal of Psychological Research, 3(1), 140–149.",
    "Klauer & Kellen, 2011": "Klauer, K. C., & Kellen, D. (2011). The flexibility of models of recognition "
    "memory: An analysis by the minimum-description length principle. Journal of Mathematical Psychology, "
    "55, 430–450.",
    "Myung et al., 2006": "Myung, J. I., Navarro, D. J., & Pitt, M. A. (2006). Model selection by "
    "normalized maximum likelihood. Journal of Mathematical Psychology, 50, 167–179.",
    "Rigoux et al., 2014": "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian "
    "model selection for group studies—revisited. NeuroImage, 84, 971–985.",
    "Rissanen, 1996": "Rissanen, J. (1996). Fisher information and stochastic complexity. IEEE Transactions "
    "on Information Theory, 42, 40–47.",
    "Vehtari et al., 2017": "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing, 27, 1413–1432.",
    "Wagenmakers et al., 2004": "Wagenmakers, E.-J., Ratcliff, R., Gomez, P., & Iverson, G. J. (2004). "
    "Assessing model mimicry using the parametric bootstrap. Journal of Mathematical Psychology, 48, 28–50.",
}
_ENGINE = ("NumPy", "SciPy", "Numba")


@dataclass(frozen=True)
class Methods:
    """Sentences on how a result was made, and what a reader needs to make it again.

    Attributes:
        works: Further references, by the citations that the sentences use.
        software: The versions that made the result, if they are not those installed now.
    """

    sentences: Sequence[str]
    seed: int | None = None
    models: Sequence[Model] = ()
    libraries: Sequence[str] = _ENGINE
    works: Mapping[str, str] = field(default_factory=dict)
    software: str = ""

    @property
    def paragraph(self) -> str:
        """The sentences, then the versions and the seed."""
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in self.libraries)
        software = f"recmem-bayes {recmem_bayes.__version__} (Python {platform.python_version()}, {versions})"
        seed = "" if self.seed is None else f", with the random seed {self.seed}"
        return " ".join(
            [*filter(None, self.sentences), f"The analysis used {self.software or software}{seed}."]
        )

    @property
    def references(self) -> list[str]:
        """The works that the paragraph cites, and those that the models' files name."""
        known = {**_WORKS, **self.works}
        cited = {work for citation, work in known.items() if citation in " ".join(self.sentences)}
        return sorted(cited | {work for model in self.models for work in model.references})


def about_data(data: Data) -> str:
    """A sentence on the people, trials and design."""
    people = f" from {len(data):,} people" if len(data) > 1 else ""
    return f"The data were {data.counts.sum():,} trials{people} ({data.layout})."


def of_fit(result: Fit) -> Methods:
    """How a model was fitted, tested and given intervals."""
    model, settings = result.likelihood.model, result.settings
    sentences = [
        about_data(result.data),
        _fitting(f"The model {model.name} ({model.title}) was", result.data),
    ]
    sentences.append(
        "Fit was assessed by G², which was referred to the χ² distribution only where no expected count was "
        "below 1 and at most a fifth were below 5."
    )
    bootstrap = f"a parametric bootstrap of {settings.get('samples', 0):,} simulated data sets per fit"
    if result.p_boot:
        sentences.append(f"Its p-value was also found by {bootstrap}.")
    if result.limits is not None:
        source = (
            "profile likelihood" if settings["intervals"] == "profile" else f"the percentiles of {bootstrap}"
        )
        sentences.append(f"The parameters' {100 * settings['level']:.4g}% intervals came from {source}.")
    random = result.p_boot or settings.get("intervals") == "bootstrap"
    sentences.append("" if random else "No step depended on a random seed.")
    return Methods(sentences, settings["seed"] if random else None, [model])


def of_comparison(result: Comparison) -> Methods:
    """How models were fitted and compared."""
    several = len(result.models) > 1
    subject = f"The model{'s' * several} {listed(result.models)} {'were' if several else 'was'}"
    costs = [cost for table in result.costs.values() for cost in table.values()]
    sentences = [about_data(result.data), _fitting(subject, result.data)]
    sentences += ["AIC and BIC were computed from the fits.", *_penalties(costs)]
    if EVIDENCE in result.scores:
        sentences.append("Marginal likelihoods under the Jeffreys prior were found by importance sampling.")
    if count := len(result.left_out):
        sentences.append(f"The data of {count} {'people' if count > 1 else 'person'} could not be used.")
    sentences += _verdict(result.verdict())
    libraries = _ENGINE + ("PyMC",) * (EVIDENCE in result.scores)
    return Methods(sentences, result.seed, [fit.likelihood.model for fit in result.fits.values()], libraries)


def of_complexity(result: Complexity) -> Methods:
    """How penalties were computed."""
    opening = f"The flexibility of {listed(result.costs)} was computed for one design ({result.design})."
    return Methods([opening, *_penalties(list(result.costs.values()))], result.seed)


def of_recovery(result: Recovery) -> Methods:
    """How a recovery study was run."""
    sentences = [
        f"From each of the models {listed(result.models)}, {result.datasets:,} {result.unit} were simulated "
        f"({result.design}), with parameters from {result.source}.",
        "Every model was fitted to every data set by maximum likelihood, and the one with the smallest AIC, "
        "BIC, FIA or NML was selected. Ties were split equally.",
        *_penalties(list(result.costs.values())),
    ]
    if result.experiments:
        sentences += [
            "Those scores were summed over each experiment's people.",
            *_group_method(len(result.models)),
        ]
    if result.differences is not None:
        sentences.append(
            "The optimal penalty difference was the one that recovered most of these same data sets, so its "
            "rate is slightly optimistic."
        )
    return Methods(sentences, result.seed, libraries=_simulating(result.source))


def of_plan(result: Plan) -> Methods:
    """How a design was searched for."""
    opening = (
        f"To find a design that tells {listed(result.models)} apart, data were simulated from each, "
        f"with parameters from {result.source}."
    )
    search = [
        f"Each of {len(result.candidates)} designs was scored by the share of simulated data sets in which "
        "normalized maximum likelihood (NML; Myung et al., 2006; Klauer & Kellen, 2011) selected the "
        "generating model.",
        "The winner's rate was confirmed on fresh simulations, and its number of trials was then halved and "
        f"doubled in search of a rate of {result.target:.0%}.",
    ]
    if result.people > 1:
        search = [
            "The design was chosen in which the models missed each other's expected counts by the largest "
            "G².",
            "Whole experiments were then simulated in it, and scored by whether the generating model came "
            "first.",
            *_group_method(len(result.models)),
            f"The number of people was halved and doubled in search of a rate of {result.target:.0%}.",
        ]
    return Methods([opening, *search], result.seed, libraries=_simulating(result.source))


def of_power(result: Power) -> Methods:
    """How power was estimated."""
    varying = f", with a standard deviation of {result.effect_sd:.2g} over people" * bool(result.effect_sd)
    sentences = [
        f"Power was estimated from data simulated under {result.model.name} ({result.design}), with "
        f"parameters from {result.source}.",
        f"An effect of {result.effect:g} was added to {result.parameter}{varying}, within that parameter's "
        "range.",
        "The model was fitted to each simulated person by maximum likelihood, and the estimates were "
        f"compared by a two-sided {result.test} at the {100 * result.alpha:g}% level.",
    ]
    return Methods(sentences, result.seed, [result.model])


def of_mimicry(result: Mimicry) -> Methods:
    """How the data-informed bootstrap was run."""
    sentences = [
        f"The models {listed(result.models)} were compared by the data-informed parametric bootstrap "
        "(Wagenmakers et al., 2004).",
        f"Each data set's trials were resampled {result.simulated.shape[2]:,} times.",
        "Both models were fitted to each resample by maximum likelihood, a data set was simulated from each "
        "fit, and both models were fitted to both.",
        "The cut that best separated the two distributions of the difference in G² then classified the "
        "observed difference.",
    ]
    return Methods(sentences, result.seed)


def _verdict(verdict: Verdict) -> list[str]:
    misfit = (
        "The best model's fit was tested by its G², summed over people, against a parametric bootstrap, at "
        f"the {LEVEL:.0%} level."
    )
    if len(verdict.fits) == 1:
        return [misfit]
    if verdict.basis != POPULATION:
        return [
            f"Models were ranked by {verdict.basis}. One was ruled out if it was more than {DECISIVE:g} "
            f"behind the best in that score, and more than {DECISIVE * verdict.people**0.5:.2g} behind it in "
            "maximum log-likelihood.",
            misfit,
        ]
    return [
        "Because penalties summed over people favour inflexible models, the models were ranked by how well "
        f"they predicted the {verdict.people:,} people instead.",
        *_group_method(len(verdict.fits)),
        misfit,
        "The models' frequencies were estimated from the same populations by random-effects model selection "
        "(Rigoux et al., 2014), with Gibbs sampling.",
    ]


def _group_method(models: int) -> list[str]:
    return [
        "Under each model, people's transformed parameters were taken to be multivariate normal, and that "
        "population was estimated under weak priors, with each person's parameters integrated out by "
        "importance sampling.",
        "A model's score was the sum of each person's log marginal likelihood under the population of the "
        "other people (approximate leave-one-person-out cross-validation), less half the log of the number "
        "of people for each of a person's parameters.",
        f"A model was ruled out if it was more than {decisive_gap(models):.1f} behind the best, unless it "
        "would have been that far ahead after allowing two standard errors over people, and "
        f"{FORM_ALLOWANCE:g} per person for the assumption of normality.",
    ]


def _fitting(subject: str, data: Data) -> str:
    counts = "each person's counts" if len(data) > 1 else "the counts"
    return f"{subject} fitted to {counts}, without correction, by maximum likelihood (Dunn, 2010)."


def _penalties(costs: Sequence[Cost]) -> list[str]:
    fias, nmls = (
        [each for each in pair if not each.missing]
        for pair in zip(*((c.fia, c.nml) for c in costs), strict=True)
    )
    sentences = [
        "Flexibility was measured by the Fisher information approximation (FIA; Rissanen, 1996) and by "
        "normalized maximum likelihood (NML; Myung et al., 2006), as applied to recognition memory before "
        "(Klauer & Kellen, 2011)."
    ]
    if fias:
        error = f"simulation errors of at most {max(each.se for each in fias):.2g}"
        sentences.append(f"FIA penalties were found by quasi-Monte Carlo integration ({error}).")
    ways = ["complete enumeration"] * any(each.method == "exact" for each in nmls)
    if sampled := [each.se for each in nmls if each.method != "exact"]:
        ways.append(f"importance sampling (simulation errors of at most {max(sampled):.2g})")
    if ways:
        sentences.append(f"NML penalties were found by {' or by '.join(ways)}.")
    if len(fias) + len(nmls) < 2 * len(costs):
        sentences.append("Some penalties could not be computed, and are reported as missing.")
    return sentences


def _simulating(source: str) -> tuple[str, ...]:
    """Draws from the Jeffreys prior come from PyMC."""
    return _ENGINE + ("PyMC",) * ("Jeffreys" in source)

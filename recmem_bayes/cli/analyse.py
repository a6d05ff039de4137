"""Commands that fit models to a data file."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter

import recmem_bayes as rb
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.cli.options import (
    OUTPUT,
    READING,
    RUN,
    Files,
    ModelNames,
    Output,
    Reading,
    Restrictions,
    Run,
    Scheduler,
    load,
    models_of,
    words,
)

Pool = Annotated[bool, Parameter(help="Analyse the summed counts of all people.")]
Groups = Annotated[
    str | None, Parameter(help="With --pool: a column of groups, each of which becomes a condition.")
]
_LINEUPS = Parameter(group=Group("Lineups", sort_key=8))
_PRECISION = Group("Precision", sort_key=8)
NmlError = Annotated[float, Parameter(group=_PRECISION, help="The simulation error of each NML penalty.")]
FiaError = Annotated[
    float | None,
    Parameter(group=_PRECISION, help="That of each FIA penalty. By default, 0.005."),
]


def compare(
    files: Files,
    /,
    *,
    models: ModelNames = (),
    differ: tuple[str, ...] = (),
    by: str | None = None,
    pool: Pool = False,
    restrict: Restrictions = (),
    full: bool = False,
    verdict: bool = False,
    summary: bool = False,
    evidence: bool = False,
    se: NmlError = 0.01,
    fia_se: FiaError = None,
    run: Run = RUN,
    scheduler: Scheduler = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find which models the data leave standing, and score each person by AIC, BIC, FIA and NML.

    Args:
        files: The data: one file or several, a folder, or a pattern.
        models: Names or model files, with commas. By default, the built-in models that suit the design.
        differ: Compare every hypothesis about which of these parameters differ between conditions.
        by: A column of groups or experiments to judge apart. With --pool, each becomes a condition.
        full: Print every table: each person's scores and winners, the penalties and the models' frequencies.
        verdict: Write the verdict's table to --out or --json, in place of each person's scores.
        summary: Show and write the sums over people.
        evidence: Add marginal likelihoods, Bayes factors and posterior model probabilities.
    """
    from recmem_bayes.studies.overview import Sums

    output.check(files, *words(models), *restrict)
    chosen = models_of(models, restrict)
    data = load(files, reading, chosen)
    apart = None if pool else by
    result = rb.compare(
        data.pooled(by) if pool else data,
        chosen or None,
        differ=words(differ) or None,
        by=apart,
        evidence=evidence,
        se=se,
        fia_se=fia_se,
        scheduler=scheduler,
        **vars(run),
    )
    rows = result.group(apart) if verdict else result.summary(apart) if summary or apart else None
    shown = result.details() if full else Sums(result) if summary else result
    output.show(shown, rows, drawn=result)


def fit(
    files: Files,
    /,
    *,
    models: ModelNames = (),
    restrict: Restrictions = (),
    pool: Pool = False,
    by: str | None = None,
    summary: bool = False,
    intervals: Literal["profile", "bootstrap"] | None = None,
    level: float = 0.95,
    p_boot: bool = False,
    samples: int = 1000,
    run: Run = RUN,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Estimate each person's parameters by maximum likelihood.

    Args:
        files: The data: one file or several, a folder, or a pattern.
        models: A name or a model file, or several with commas. By default, all that suit the design.
        by: A column of groups, each of which gets its rows in the group's table. With --pool, each becomes a
            condition.
        summary: Show and write only the group's table.
        intervals: Add an interval for every parameter, by this method.
        level: The intervals' coverage.
        p_boot: Add a bootstrap p-value for G², which holds where counts are sparse.
        samples: Simulated data sets per person, for either bootstrap.
    """
    from recmem_bayes.base.notes import tell
    from recmem_bayes.base.result import Table
    from recmem_bayes.engine.fit import stacked
    from recmem_bayes.studies.candidates import choose

    output.check(files, *words(models), *restrict)
    chosen = models_of(models, restrict)
    data = load(files, reading, chosen)
    if by:
        data.trait(by)
    data, apart = (data.pooled(by), None) if pool else (data, by)
    chosen, notes = choose(chosen or None, data)
    tell(*notes)
    if len(chosen) > 1 and output.plot:
        raise RecmemError("--plot shows the fit of one model. Name one, or use `recmem compare`.")
    fits = [
        rb.fit(
            data,
            model,
            intervals=intervals or False,
            level=level,
            p_boot=p_boot,
            samples=samples,
            **vars(run),
        )
        for model in chosen
    ]
    result = fits[0] if len(fits) == 1 else stacked(fits)
    if summary or apart:
        output.show(Table(result.summary(apart), tuple(result.remarks())), drawn=result)
    else:
        output.show(result)


def describe(
    files: Files,
    /,
    *,
    pool: Pool = False,
    by: Groups = None,
    base_rate: Annotated[float | None, _LINEUPS] = None,
    limit: Annotated[float | None, _LINEUPS] = None,
    samples: Annotated[int, _LINEUPS] = 10_000,
    seed: Annotated[int, _LINEUPS] = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Show how a file is read, what was counted, and the usual scores of its task.

    Args:
        files: The data: one file or several, a folder, or a pattern.
        base_rate: The share of lineups that hold the culprit. By default, the experiment's own.
        limit: The false identification rate up to which the ROC's area is taken.
        samples: Bootstrap samples for the error of that area.
        seed: The same seed gives the same bootstrap.
    """
    output.check(files)
    data = pooled(load(files, reading), pool, by)
    output.show(rb.describe(data, base_rate=base_rate, limit=limit, samples=samples, seed=seed))


def nested(
    files: Files,
    /,
    *,
    models: ModelNames = (),
    restrict: Restrictions = (),
    pool: Pool = False,
    by: Groups = None,
    samples: int = 1000,
    run: Run = RUN,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test a model against one that contains it, by a bootstrap that holds on a boundary.

    Args:
        files: The data: one file or several, a folder, or a pattern.
        models: The smaller model, then the larger, as in evsdt,dpsdt or "dpsdt: same(R),dpsdt".
        samples: Simulated data sets per person.
    """
    output.check(files, *words(models), *restrict, plots=False)
    pair = models_of(models, restrict, 2)
    data = pooled(load(files, reading, pair), pool, by)
    output.show(rb.likelihood_ratio(data, pair[0], pair[1], samples=samples, **vars(run)))


def pooled(data: "rb.Data", pool: bool, by: str | None) -> "rb.Data":
    """The data as --pool and --by ask for them."""
    if by and not pool:
        raise RecmemError("--by needs --pool.")
    return data.pooled(by) if pool else data

"""Commands that simulate data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import recmem_bayes as rb
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.cli.analyse import FiaError, Groups, NmlError, Pool, pooled
from recmem_bayes.cli.options import (
    OUTPUT,
    READING,
    RUN,
    TRIALS,
    Files,
    ModelNames,
    Output,
    Reading,
    Restrictions,
    Run,
    Scheduler,
    Trials,
    commonest_design,
    listed,
    load,
    models_of,
    words,
)

_TO_TRY = Parameter(group=Group("Designs to try", sort_key=1))


def simulate(
    *,
    models: ModelNames = (),
    restrict: Restrictions = (),
    param: tuple[str, ...] = (),
    params: Path | None = None,
    fit: Path | None = None,
    size: int | None = None,
    trials: Trials = TRIALS,
    run: Run = RUN,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Simulate data from a model: at given values, from fits, or else from its Jeffreys prior.

    Without --out or --json, the data are printed as CSV.

    Args:
        models: A name or a model file.
        param: One parameter's value, as in --param mu=1.5 --param c=-0.5,0,0.5.
        params: A table with a column per parameter, or a posterior (.nc).
        fit: A data file. Each fit to it generates data, by default in its own design.
        size: The number of data sets; by default, one for each set of values.
    """
    output.check(params, fit, trials.like, *words(models), *restrict)
    (model,) = models_of(models, restrict, 1)
    if sum(map(bool, (param, params, fit))) > 1:
        raise RecmemError("Give only one of --param, --params and --fit.")
    if fit:
        design = None if trials == TRIALS else trials.design([model], reading)
        data = rb.simulate(
            rb.fit(load(fit, reading, [model]), model, jobs=run.jobs), design, size=size, seed=run.seed
        )
    else:
        values = _stored_values(params, [model]) if params else _given_values(param)
        data = rb.simulate(model, trials.design([model], reading), values, size, run.seed)
    if output == OUTPUT:
        print(data.to_frame().to_csv(index=False, lineterminator="\n"), end="")
    else:
        output.show(data)


def recover(
    *,
    models: ModelNames = (),
    people: int = 1,
    pilot: Path | None = None,
    datasets: int | None = None,
    params: tuple[str, ...] = (),
    restrict: Restrictions = (),
    se: NmlError = 0.01,
    fia_se: FiaError = None,
    trials: Trials = TRIALS,
    run: Run = RUN,
    scheduler: Scheduler = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Measure how often each criterion picks the model that generated the data.

    An interrupted study resumes when the same command is run again.

    Args:
        models: Names or model files, with commas. By default, the built-in models that suit the design.
        people: With 5 or more, simulate whole experiments and judge each by the verdict on its group.
        datasets: How many to simulate from each model: by default 10,000, or 100 whole experiments.
        params: MODEL=FILE, a table or a posterior (.nc) of generating values. By default, a group has
            typical people, and one person comes from the Jeffreys prior.
        pilot: A data file whose people supply the generating values and, by default, the design.
    """
    files = {name: Path(path) for name, _, path in (text.rpartition("=") for text in params)}
    output.check(pilot, trials.like, *files.values(), *words(models), *restrict)
    chosen = models_of(models, restrict)
    if "" in files or (files and pilot):
        raise RecmemError("Give --params as MODEL=FILE, once for each model, or else --pilot.")
    design = (Trials(like=pilot) if pilot and trials == TRIALS else trials).design(chosen, reading)
    stored = {name: _stored_values(path, chosen) for name, path in files.items()}
    result = rb.recover(
        chosen or None,
        design,
        datasets,
        people=people,
        params=load(pilot, reading, chosen) if pilot else stored,
        se=se,
        fia_se=fia_se,
        scheduler=scheduler,
        **vars(run),
    )
    output.show(result)


def plan(
    *,
    models: ModelNames,
    trials: int | None = None,
    people: str | None = None,
    budget: int | None = None,
    pilot: Path | None = None,
    target: float = 0.8,
    conditions: tuple[str, ...] = (),
    differ: tuple[str, ...] = (),
    effect: tuple[str, ...] = (),
    restrict: Restrictions = (),
    kind: Annotated[Literal["binary", "ratings"] | None, _TO_TRY] = None,
    levels: Annotated[str, _TO_TRY] = "3,4,5",
    lowest_rates: Annotated[str, _TO_TRY] = "0.5,0.25,0.1",
    ratings: Annotated[str, _TO_TRY] = "6,8",
    old_shares: Annotated[str, _TO_TRY] = "0.35,0.5,0.65",
    spread: Annotated[float | None, _TO_TRY] = None,
    datasets: int = 1000,
    run: Run = RUN,
    scheduler: Scheduler = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find the design that best tells models apart, and how many people and trials it needs.

    Args:
        models: Names or model files, with commas.
        trials: The trials per person; with --budget, the most.
        people: The number of people, or several with commas. Without this or --budget, one person is judged
            alone.
        budget: The trials of all people together, to be split between people and trials each.
        conditions: Classes of old items that share their lures, as in deep,shallow. By default, the pilot's.
        differ: Tell apart the hypotheses about which of these parameters differ between the conditions.
        effect: What the conditions do, as in "R[shallow]=-0.1".
        kind: Search only yes/no designs, or only rating designs.
        levels: The numbers of bias levels to try.
        lowest_rates: For each, base rates run from this share of old items to its complement.
        ratings: The rating scales to try.
        old_shares: The shares of old items to try with each scale.
        pilot: A data file whose people supply the parameters. By default, a group has typical people.
        spread: With a pilot, the distance between the extreme bias levels, in z of the "old" rate.
        target: How often the generating model should come first.
        datasets: How much to simulate. Four times as much halves the errors.
    """
    output.check(pilot, *words(models), *restrict)
    chosen = models_of(models, restrict)
    result = rb.plan(
        chosen,
        trials,
        people=listed("--people", people, int) if people else None,
        budget=budget,
        conditions=words(conditions) or None,
        differ=words(differ) or None,
        effect=_numbers("--effect", effect),
        kind=kind,
        levels=listed("--levels", levels, int),
        lowest_rates=listed("--lowest-rates", lowest_rates, float),
        categories=listed("--ratings", ratings, int),
        old_shares=listed("--old-shares", old_shares, float),
        pilot=load(pilot, reading, chosen) if pilot else None,
        spread=spread,
        target=target,
        datasets=datasets,
        scheduler=scheduler,
        **vars(run),
    )
    output.show(result)


def power(
    *,
    models: ModelNames,
    effect: tuple[str, ...],
    people: str | None = None,
    pilot: Path | None = None,
    param: tuple[str, ...] = (),
    sd: tuple[str, ...] = (),
    effect_sd: float | None = None,
    alpha: float = 0.05,
    restrict: Restrictions = (),
    trials: Trials = TRIALS,
    run: Run = RUN,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find how many people it takes to detect an effect on a parameter.

    Args:
        models: A name or a model file.
        effect: The difference to detect: "R[shallow]=-0.1" within people, or R=-0.1 between two groups.
        people: The numbers of people to try, with commas; for two groups, in each. By default, 8 to 128.
        pilot: A data file whose people supply the parameters and, by default, the design.
        param: In place of a pilot, a value such as mu=1.5 or c=-0.5,0,0.5. With neither, people are typical.
        sd: With --param, how much people differ in a parameter, as in mu=0.3.
        effect_sd: The effect's standard deviation over people. By default, as between a pilot's conditions.
        alpha: The level of the two-sided t-test.
    """
    output.check(pilot, trials.like, *words(models), *restrict)
    (model,) = models_of(models, restrict, 1)
    data = load(pilot, reading, [model]) if pilot else None
    result = rb.power(
        model,
        commonest_design(data) if data is not None and trials == TRIALS else trials.design([model], reading),
        effect=_numbers("--effect", effect),
        pilot=data,
        params=_given_values(param),
        sd=_numbers("--sd", sd),
        effect_sd=effect_sd,
        people=listed("--people", people, int) if people else (),
        alpha=alpha,
        **vars(run),
    )
    output.show(result)


def mimicry(
    files: Files,
    /,
    *,
    models: ModelNames = (),
    restrict: Restrictions = (),
    pool: Pool = False,
    by: Groups = None,
    samples: int = 1000,
    run: Run = RUN,
    scheduler: Scheduler = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Choose between two models by the data-informed parametric bootstrap.

    Args:
        files: The data: one file or several, a folder, or a pattern.
        models: Two names or model files, with a comma.
        samples: Bootstrap samples per person.
    """
    output.check(files, *words(models), *restrict)
    pair = models_of(models, restrict, 2)
    data = load(files, reading, pair)
    output.show(rb.mimicry(pooled(data, pool, by), pair, samples, scheduler=scheduler, **vars(run)))


def _given_values(texts: Sequence[str], option: str = "--param") -> dict[str, list[float]] | None:
    pairs = [text.rpartition("=") for text in texts]
    if not all(name for name, _, _ in pairs):
        raise RecmemError(f"Give {option} as NAME=VALUE, as in {option} mu=0.5.")
    return {name.strip(): listed(f"{option} {name}", values, float) for name, _, values in pairs} or None


def _numbers(option: str, texts: Sequence[str]) -> dict[str, float]:
    return {name: values[0] for name, values in (_given_values(words(texts), option) or {}).items()}


def _stored_values(path: Path, models: list["rb.Model"]) -> object:
    from recmem_bayes.io.parameters import read_parameters

    if path.suffix.lower() == ".nc":
        return rb.load_posterior(path)
    return read_parameters(path, tuple(name for model in models for name in model.shared))

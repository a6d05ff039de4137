"""Commands of the PyMC side."""

import io
import re
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Literal

import recmem_bayes as rb
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.notes import tell
from recmem_bayes.cli.analyse import Groups, Pool, pooled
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
    Trials,
    load,
    models_of,
    words,
)


def sample(
    files: Files,
    /,
    *,
    models: ModelNames = (),
    restrict: Restrictions = (),
    pool: Pool = False,
    by: Groups = None,
    draws: int = 1000,
    chains: int = 4,
    hierarchical: bool = False,
    correlated: bool = False,
    effect: tuple[str, ...] = (),
    items: bool = False,
    leave_out: Literal["trials", "people"] | None = None,
    run: Run = RUN,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Sample each person's posterior under the Jeffreys prior, or a hierarchical model of all.

    --out FILE.nc saves the draws for ArviZ; any other ending saves the table. With several models, each
    gets its own file of draws, report and plot, as in FILE_uvsdt.nc.

    Args:
        files: The data: one file or several, a folder, or a pattern.
        models: A name or a model file. Several, with commas, are compared by cross-validation.
        draws: Draws to keep from each chain.
        chains: The number of chains.
        hierarchical: Draw people's parameters from a population.
        correlated: In a hierarchical model, let a person's parameters correlate.
        effect: In a hierarchical model, a formula such as "mu ~ group * condition + lag".
        items: In a hierarchical model, give effects to the items that --item names.
        leave_out: Cross-validate by leaving out trials, as several models are by default, or people.
    """
    from recmem_bayes.io.write import TABLE_ENDINGS

    chosen = models_of(models, restrict, None if words(models) else 1)
    if len({model.name for model in chosen}) < len(chosen):
        raise RecmemError("--models names one model twice.")
    if leave_out == "people" and not hierarchical:
        raise RecmemError("--leave-out people needs a population: add --hierarchical.")
    saves_draws = bool(output.out and output.out.suffix.lower() == ".nc")
    outputs = _own_outputs(output, [model.name for model in chosen], saves_draws)
    for each in (output, *outputs):
        each.check(files, *words(models), *restrict, endings=[".nc", *TABLE_ENDINGS])
    effects = _effects(effect)
    data = pooled(load(files, reading, chosen), pool, by)
    posteriors = {}
    for model, own in zip(chosen, outputs, strict=True):
        posteriors[model.name] = posterior = rb.sample(
            data,
            model,
            draws,
            chains,
            run.seed,
            run.jobs,
            hierarchical=hierarchical,
            correlated=correlated,
            effects=effects,
            items=items,
        )
        if saves_draws and own.out:
            rb.save_posterior(posterior, own.out)
            tell(f"Wrote {own.out}.")
        summary, own = rb.posterior_summary(posterior), replace(own, out=None if saves_draws else own.out)
        if len(chosen) == 1 and not leave_out:
            own.show(summary, drawn=posterior)
            return
        with redirect_stdout(io.StringIO()):
            own.show(summary, drawn=posterior)
        tell(*(f"{model.name}: {remark}" for remark in (summary.check.remarks() if summary.check else ())))
    report = output.report if len(chosen) > 1 else None
    comparison = Output(out=None if saves_draws else output.out, report=report, json=output.json)
    comparison.show(rb.loo(posteriors, leave_out or "trials", run.jobs))


def _own_outputs(output: Output, names: Sequence[str], saves_draws: bool) -> list[Output]:
    """Where each model's draws, report and plot go. With several, a file's name gains the model's."""
    if len(names) == 1:
        return [output]
    stems = [re.sub(r"\W+", "_", name).strip("_") for name in names]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]

    def named(path: Path | None, stem: str) -> Path | None:
        return path and path.with_stem(f"{path.stem}_{stem}")

    draws = output.out if saves_draws else None
    return [
        replace(
            output, out=named(draws, stem), report=named(output.report, stem), plot=named(output.plot, stem)
        )
        for stem in stems
    ]


def _effects(texts: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """The formulas, or else each parameter's traits."""
    if all("~" in text for text in texts):
        return list(texts)
    traits: dict[str, list[str]] = {}
    for name, _, columns in (text.partition("=") for text in texts):
        if not columns or "~" in name:
            raise RecmemError(
                'Give every --effect as a formula, "mu ~ group + lag", or every one as PARAMETER=COLUMN.'
            )
        traits.setdefault(name.strip(), []).extend(words([columns]))
    return traits


def crosscheck(
    *,
    models: ModelNames = (),
    restrict: Restrictions = (),
    datasets: int = 1000,
    trials: Trials = TRIALS,
    run: Run = RUN,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> int:
    """Check the engine's FIA and NML against the PyMC model. The status is 1 if a check fails.

    Args:
        models: A name or a model file.
        datasets: Simulated data sets for the second route to NML.
    """
    output.check(trials.like, *words(models), *restrict, plots=False)
    (model,) = models_of(models, restrict, 1)
    result = rb.crosscheck(model, trials.design([model], reading), datasets=datasets, **vars(run))
    output.show(result)
    return 0 if result.passed else 1

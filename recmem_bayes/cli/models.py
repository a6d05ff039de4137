"""Commands about models themselves, and meta-d′."""

from typing import Literal

import recmem_bayes as rb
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
    load,
    models_of,
    words,
)


def models(*names: str, check: str | None = None, output: Output = OUTPUT) -> int:
    """List the built-in models, show some in full, or check a model file.

    Args:
        names: Names or model files to show in full.
        check: A model file to check before any long run. The status is 2 if it cannot be used.
    """
    from recmem_bayes.base.result import Table
    from recmem_bayes.core.catalog import model_table

    output.check(check, *words(names), plots=False)
    if check:
        result = rb.check_model(check)
        output.show(result)
        return 0 if result.passed else 2
    chosen = models_of(names, ())
    output.show(Table(model_table(chosen), tuple(map(repr, chosen))))
    return 0


def complexity(
    *,
    models: ModelNames = (),
    restrict: Restrictions = (),
    se: float = 0.01,
    fia_se: float | None = None,
    method: Literal["auto", "exact", "mixture", "saturated"] = "auto",
    trials: Trials = TRIALS,
    run: Run = RUN,
    scheduler: Scheduler = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Compute the FIA and NML penalties of a design.

    For example: recmem complexity --signal 50,50,50 --noise 50,50,50

    Args:
        models: Names or model files, with commas. By default, the built-in models that suit the design.
        se: The standard error of each NML penalty.
        fia_se: That of each FIA penalty: by default 0.001, or up to 0.01 where that would be slow.
        method: How NML is computed. "saturated" is Klauer and Kellen's sampler, a slow independent check.
    """
    output.check(trials.like, *words(models), *restrict)
    chosen = models_of(models, restrict)
    design = trials.design(chosen, reading)
    output.show(
        rb.complexity(
            design, chosen or None, se=se, fia_se=fia_se, method=method, scheduler=scheduler, **vars(run)
        )
    )


def meta_d(
    files: Files,
    /,
    *,
    intervals: bool = False,
    level: float = 0.95,
    pool: bool = False,
    by: str | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Estimate meta-d′ and the M-ratio of each person, and of the group, from ratings.

    Args:
        files: The data: one file or several, a folder, or a pattern.
        intervals: Add each person's intervals.
        level: The coverage of intervals.
        pool: Analyse the summed counts of all people.
        by: A column of groups to keep apart.
    """
    output.check(files)
    data = load(files, reading, [])
    output.show(
        rb.meta_d(
            data.pooled(by) if pool else data, intervals=intervals, level=level, by=None if pool else by
        )
    )

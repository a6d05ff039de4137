"""The commands. Help must be quick, so they import the library only when they run."""

import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

import recmem_bayes
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.cli import analyse, bayesian, models, studies

BAD_INPUT = 2

app = App(
    name="recmem",
    help="Compare models of recognition memory by AIC, BIC, FIA and NML, and sample their posteriors.\n\n"
    "Start with: recmem compare study.csv",
    version=recmem_bayes.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=lambda value: str(value) if value else None),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS: list[Callable[..., object]] = [
    analyse.compare,
    analyse.fit,
    analyse.describe,
    analyse.nested,
    models.meta_d,
]
COMMANDS += [models.complexity, models.models, bayesian.sample, bayesian.crosscheck]
COMMANDS += [studies.simulate, studies.recover, studies.plan, studies.power, studies.mimicry]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        return app(arguments, print_error=False, exit_on_error=False) or 0
    except (RecmemError, CycloptsError) as error:
        print(f"recmem: {error}", file=sys.stderr)
    except MemoryError:
        print("recmem: there is not enough memory for this job. Ask for less at a time.", file=sys.stderr)
    except BrokenPipeError:
        raise
    except OSError as error:  # as when a compiler finds the disk full
        print(f"recmem: the system refused to go on: {error}", file=sys.stderr)
    return BAD_INPUT

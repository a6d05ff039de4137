"""The descriptive measures that papers report, straight from the counts."""

from dataclasses import dataclass

import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.tasks.lineup import LINEUP, SEQUENTIAL
from recmem_bayes.studies.measures import MEASURES
from recmem_bayes.studies.measures.table import Measures, Settings, shares


@dataclass(frozen=True, eq=False, repr=False)
class Description(Result):
    """Each person's measures, with what was counted and how the file was read.

    Attributes:
        tasks: The measures of each task in the data.
    """

    data: Data
    tasks: dict[str, Measures]

    def to_frame(self) -> pd.DataFrame:
        """A row per person and condition; with several tasks, also per `task`."""
        return _of_tasks({task: measures.people for task, measures in self.tasks.items()})

    def summary(self) -> pd.DataFrame:
        """A row per measure and condition: its mean and standard deviation over the people who have it."""
        return _of_tasks({task: measures.summary() for task, measures in self.tasks.items()})

    def table(self, name: str) -> pd.DataFrame:
        """A further table of the task, such as a lineup's "roc"."""
        return next(iter(self.tasks.values())).table(name)

    def paper_table(self) -> pd.DataFrame:
        summary = self.summary()
        return (
            summary
            if len(self.data) > 1
            else summary.drop(columns=["sd", "people"]).rename(columns={"mean": "value"})
        )

    def sections(self) -> list[Section]:
        sections: list[Section] = []
        for measures in self.tasks.values():
            sections += [("Each person" if len(self.data) > 1 else "Measures", measures.people)]
            sections += measures.sections()
        if len(self.data) > 1:
            sections.append(("Over people", self.summary()))
        sections += [(f"What was counted: {title}", table) for title, table in self.data.sections()]
        return sections + (self.data.meaning.sections() if self.data.meaning else [])

    def remarks(self) -> list[str]:
        return [remark for measures in self.tasks.values() for remark in measures.remarks]


def _of_tasks(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """These tables under one another, with a column `task` if there are several."""
    return pd.concat(frames, names=["task"]).reset_index("task", drop=len(frames) == 1).reset_index(drop=True)


def describe(
    data: Data,
    *,
    base_rate: float | None = None,
    limit: float | None = None,
    samples: int = 10_000,
    seed: int = 0,
) -> Description:
    """The field's usual measures for each person, what was counted, and what the file was taken to mean.

    Old and new items get d′, the criterion, d_a, the z-ROC's slope and the area under the ROC. `hit1`,
    `fa1`, … are the ROC's points: a bias level's rates, or those of a rating above 1, 2, …. Each other task
    gets its own scores.

    Args:
        base_rate: For lineups, the share that hold the culprit, on which the accuracy of an identification
            depends. By default, the experiment's own.
        limit: For lineups, the false identification rate up to which the ROC's area is taken. By default,
            the highest that every condition reaches.
        samples: Bootstrap samples for the error of that area.
    """
    tasks = check_data(data).layout.tasks
    if (base_rate, limit) != (None, None) and not {LINEUP, SEQUENTIAL} & set(tasks):
        raise RecmemError(f"A base rate and a limit are for lineups, but these data have {data.layout}.")
    settings = Settings(base_rate, limit, samples, seed)
    parts = {task: data if len(tasks) == 1 else data.of_task(task) for task in tasks}
    return Description(
        data, {task: MEASURES.get(task, shares)(part, settings) for task, part in parts.items()}
    )

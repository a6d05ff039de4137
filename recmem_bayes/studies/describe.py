"""The descriptive measures that papers report, straight from the counts."""

from dataclasses import dataclass

import pandas as pd

from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.studies.measures import MEASURES
from recmem_bayes.studies.measures.table import Measures, Settings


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
        if len(self.tasks) == 1:
            return next(iter(self.tasks.values())).people.copy()
        frames = {task: measures.people for task, measures in self.tasks.items()}
        return pd.concat(frames, names=["task"]).reset_index("task").reset_index(drop=True)

    def summary(self) -> pd.DataFrame:
        """A row per measure and condition: its mean and standard deviation over the people who have it."""
        return pd.concat([measures.summary() for measures in self.tasks.values()], ignore_index=True)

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
            sections += measures.tables.values()
        if len(self.data) > 1:
            sections.append(("Over people", self.summary()))
        sections += [(f"What was counted: {title}", table) for title, table in self.data.sections()]
        return sections + (self.data.meaning.sections() if self.data.meaning else [])

    def remarks(self) -> list[str]:
        return [remark for measures in self.tasks.values() for remark in measures.remarks]


def describe(data: Data) -> Description:
    """The field's usual measures for each person, what was counted, and what the file was taken to mean.

    Old and new items get d′, the criterion, d_a, the z-ROC's slope and the area under the ROC. `hit1`,
    `fa1`, … are the ROC's points: a bias level's rates, or those of a rating above 1, 2, ….
    """
    tasks = check_data(data).layout.tasks
    parts = {task: data if len(tasks) == 1 else data.of_task(task) for task in tasks}
    return Description(data, {task: MEASURES[task](part, Settings()) for task, part in parts.items()})

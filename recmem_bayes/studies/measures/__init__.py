"""The scores that each task's papers report."""

from collections.abc import Callable

from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import ROC_TASKS
from recmem_bayes.core.tasks.lineup import LINEUP, SEQUENTIAL
from recmem_bayes.core.tasks.paired import PAIRED
from recmem_bayes.core.tasks.ranking import RANKING
from recmem_bayes.core.tasks.remember_know import REMEMBER_KNOW
from recmem_bayes.core.tasks.similarity import SIMILARITY
from recmem_bayes.core.tasks.source import SOURCE
from recmem_bayes.studies.measures import choices, judgments, lineups, old_new
from recmem_bayes.studies.measures.table import Measures, Settings

# Any other task, and a tree model, gets the share of each response.
MEASURES: dict[str, Callable[[Data, Settings], Measures]] = {
    **dict.fromkeys(ROC_TASKS, old_new.measures),
    **dict.fromkeys((LINEUP, SEQUENTIAL), lineups.measures),
    RANKING: choices.ranking,
    PAIRED: choices.paired,
    REMEMBER_KNOW: judgments.remember_know,
    SOURCE: judgments.source,
    SIMILARITY: judgments.similarity,
}
